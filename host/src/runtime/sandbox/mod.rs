//! One Wasmtime store, and running guest code in it under its limits.

mod backtrace;
mod bytes_only;
mod failure;
mod fork;
mod fuel;
mod guest;
mod lift;
mod limiter;
mod lower;
mod params;
mod python;
mod retire;
mod settings;
mod snapshots;
mod spares;
mod start;
mod state;
mod supervise;
mod wakeup;

use std::pin::pin;
use std::time::Duration;

use alongside_protocol::{ErrorKind, Fault, Limits, Rank, Role, Type, Value};
use wasmtime::Store;
use wasmtime::component::{Instance, ResourceAny, Val};

use self::failure::Failure;
pub(crate) use self::guest::{Guest, Handle, Held};
pub(crate) use self::limiter::Limiter;
pub(crate) use self::params::SharedArguments;
use self::python::Python;
pub(crate) use self::settings::Settings;
pub(crate) use self::spares::{Family, Spares};
use self::state::Baseline;
pub(crate) use self::state::LoadedPages;
pub(crate) use self::supervise::yield_now;
use self::supervise::{Countdown, supervise};
pub(crate) use self::wakeup::NextWakeup;
use super::{CancelToken, Export, GuestTensor, Runtime, TensorArgument};
use crate::limits::Charge;

const DESTRUCTOR_TIMEOUT: Duration = Duration::from_secs(5);

/// A function to call, and what to call it with.
pub(crate) struct Invocation<'a> {
    pub(crate) export: &'a Export,
    pub(crate) arguments: &'a [Value],
    pub(crate) tensors: Vec<Option<TensorArgument>>,
    pub(crate) rank: Rank,
}

/// What a call returned, and the tensors that the value points to.
pub(crate) type CallOutput = (Value, Vec<GuestTensor>);

/// One instance of a component.
pub(crate) struct Sandbox {
    store: Store<Guest>,
    instance: Option<Instance>,
    /// The `self` of methods. A sandbox for functions has none.
    receiver: Option<ResourceAny>,
    /// A Python guest's interpreter, which holds its object itself.
    python: Option<Box<Python>>,
    /// What a `fresh` object's next call starts from.
    baseline: Option<Box<Baseline>>,
    /// Whether Wasmtime has ended each of its calls in the ordinary way.
    is_reusable: bool,
    timeout: Option<Duration>,
    spent: bool,
    // After the store, so that they are given back only when its memories have been.
    _mappings: Charge,
    _instance_count: Charge,
}

/// What a function gave back.
enum Answer {
    Value(Value, Vec<GuestTensor>),
    Constructed(ResourceAny),
}

impl Sandbox {
    pub(crate) async fn call(
        &mut self,
        runtime: &Runtime,
        invocation: Invocation<'_>,
        cancel: &CancelToken,
    ) -> Result<CallOutput, Fault> {
        let (rank, timeout) = (invocation.rank, self.timeout);
        let is_command = invocation.export.is_command && self.receiver.is_none();
        self.spent |= is_command;
        let borrows = invocation
            .tensors
            .iter()
            .flatten()
            .any(|argument| argument.shard.tensor().is_borrowed());
        let work = async |this: &mut Self| match this.invoke(&runtime.limits, invocation).await {
            Err(failure) if is_command && failure.is_clean_exit() => {
                Ok(Answer::Value(Value::Unit, Vec::new()))
            }
            answer => answer,
        };
        let answer = self.enter(runtime, rank, timeout, cancel, work).await;
        let is_ordinary = |fault: &Fault| fault.kind == ErrorKind::GuestError && !fault.poisoned;
        self.is_reusable &= !is_command && answer.as_ref().err().is_none_or(is_ordinary);
        if borrows && !answer.as_ref().is_err_and(|fault| fault.poisoned) {
            self.store.data_mut().own_tensors().map_err(Fault::poisoning)?;
        }
        match answer? {
            Answer::Value(value, tensors) => Ok((value, tensors)),
            Answer::Constructed(_) => Err(malformed("a constructor was called as a method")),
        }
    }

    /// Whether it has run a command, which can be done only once in an instance.
    pub(crate) fn is_spent(&self) -> bool {
        self.spent
    }

    pub(crate) async fn destruct(&mut self, runtime: &Runtime, rank: Rank) -> Result<(), Fault> {
        if self.receiver.is_none() && self.python.is_none() {
            return Ok(());
        }
        self.store.data_mut().limiter.removals = None;
        let work = async |this: &mut Self| match (&this.python, this.receiver.take()) {
            (Some(python), _) => Box::pin(python.close(&mut this.store)).await,
            (None, Some(receiver)) => Ok(receiver.resource_drop_async(&mut this.store).await?),
            (None, None) => Ok(()),
        };
        let (timeout, cancel) = (Some(DESTRUCTOR_TIMEOUT), CancelToken::default());
        self.enter(runtime, rank, timeout, &cancel, work).await
    }

    /// The one way into guest code: under the timeout, with its output passed on and its failure named.
    async fn enter<T>(
        &mut self,
        runtime: &Runtime,
        rank: Rank,
        timeout: Option<Duration>,
        cancel: &CancelToken,
        work: impl AsyncFnOnce(&mut Self) -> Result<T, Failure>,
    ) -> Result<T, Fault> {
        let guest = self.store.data_mut();
        guest.capabilities.device.rank = rank;
        guest.limiter.refusal = None;
        let countdown = timeout.map(|timeout| Countdown::new(timeout, guest.wakeup.clone()));
        let printer = guest.capabilities.stdio.printer.clone();
        // The next tick may be a moment away, and a short call should not be interrupted by it.
        self.store.set_epoch_deadline(2);
        let (ticker, pass_on) = (runtime.ticker(), || printer.pass_on());
        // Pinned here, since each future that took it by value would hold a copy.
        let result = supervise(pin!(work(self)), countdown, cancel, ticker, pass_on).await;
        let stderr_tail = printer.finish();
        let refusal = self.store.data_mut().limiter.refusal.take();
        self.is_reusable &= matches!(result, Ok(Ok(_) | Err(Failure::Known(_))));
        match (result, &self.python) {
            (Ok(done), _) => done.map_err(|failure| failure.explain(refusal, &stderr_tail)),
            (Err(stopped), Some(python)) if stopped.kind == ErrorKind::Timeout => {
                Err(Box::pin(python.locate(&mut self.store, stopped)).await.poisoning())
            }
            (Err(stopped), _) => Err(stopped.poisoning()),
        }
    }

    async fn invoke(
        &mut self,
        limits: &Limits,
        invocation: Invocation<'_>,
    ) -> Result<Answer, Failure> {
        if invocation.arguments.len() != invocation.export.signature.params.len() {
            return Err(malformed("the number of arguments is wrong").into());
        }
        if let Some(python) = &self.python {
            let (value, tensors) =
                Box::pin(python.call(&mut self.store, limits, invocation)).await?;
            return Ok(Answer::Value(value, tensors));
        }
        let Invocation { export, arguments, tensors, rank } = invocation;
        let (store, signature) = (&mut self.store, &export.signature);
        let func = self.instance.and_then(|instance| instance.get_func(&mut *store, export.index));
        let func = func.ok_or_else(|| malformed("the component has no such function"))?;
        let receiver = self.receiver.filter(|_| signature.role == Role::Method);

        if signature.saves() {
            return Box::pin(snapshots::save(store, func, receiver, limits)).await;
        }
        if signature.restores() {
            return Box::pin(snapshots::restore(store, func, arguments, rank.index, limits)).await;
        }

        let shortage = fuel::set(store, fuel::allowance(export, limits), export.may_return_much);
        let blame =
            |error| Failure::calling(error, || shortage.or(fuel::exhausted(export, limits)));

        if export.bytes_only {
            let called = bytes_only::call(store, func, signature, receiver, arguments, rank.index)?;
            let answer = match called.await.map_err(blame)? {
                Ok(answer) => answer,
                Err(why) => {
                    let refusal = Val::Result(Err(Some(Val::String(why).into())));
                    return lift::answer(store, limits, signature, Some(refusal));
                }
            };
            if let Answer::Value(Value::Packed(bytes), _) = &answer {
                limits.check_message(bytes.len() as u64).map_err(Fault::started)?;
            }
            return Ok(answer);
        }

        let mut lowering = lower::Lowering::new(store, limits, tensors, rank.index);
        let params = lowering.arguments(receiver, export, arguments, rank.count)?;
        let handles = lowering.into_handles();
        let mut result = [Val::Bool(false)];
        let returns = signature.role == Role::Constructor || signature.result != Type::Unit;
        let results = &mut result[..usize::from(returns)];
        let called = func.call_async(&mut *store, &params, results).await.map_err(blame);
        if export.borrows {
            lower::reclaim(store, handles);
        }
        called?;
        let [result] = result;
        lift::answer(store, limits, signature, returns.then_some(result))
    }
}

/// A message that no correct controller sends.
fn malformed(why: &str) -> Fault {
    Fault::new(ErrorKind::InvalidArgument, format!("the call is malformed: {why}"))
}
