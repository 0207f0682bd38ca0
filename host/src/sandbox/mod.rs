//! One Wasmtime store, and running guest code in it under its limits.

mod backtrace;
mod bytes_only;
mod descriptors;
mod failure;
mod fuel;
mod guest;
mod imports;
mod last_words;
mod lift;
mod lower;
mod meter;
mod printing;
mod snapshots;
mod supervise;
mod tensor;
mod transcript;
mod wasi;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use alongside_protocol::{ErrorKind, Facts, Fault, Limits, Progress, Role, Type, Value};
use wasmtime::component::{Instance, Linker, ResourceAny, Val};
use wasmtime::{Engine, Store};

use self::descriptors::Reservation;
use self::failure::Failure;
pub(crate) use self::guest::Guest;
pub(crate) use self::imports::host_type;
use self::printing::Printer;
use self::supervise::{Stopwatch, supervise};
pub(crate) use self::tensor::{Given, Output, Source};
use crate::budget::Charge;
use crate::cancel::Cancel;
use crate::component::Export;
use crate::device::DeviceState;
use crate::host::Shared;
use crate::instance::Recipe;

const DESTRUCTOR_TIMEOUT: Duration = Duration::from_secs(5);

/// What the host spends on a sandbox, beside its memories and tables.
const SANDBOX_BYTES: usize = 16 << 10;

/// Unmapping more than this would hold up the device's other guests.
const DISCARD_ELSEWHERE_BYTES: u64 = 32 << 20;

/// A function to call, and what to call it with.
pub(crate) struct Invocation<'a> {
    pub(crate) export: &'a Export,
    pub(crate) arguments: &'a [Value],
    pub(crate) tensors: Vec<Option<Given>>,
    pub(crate) facts: Facts,
}

pub(crate) struct Sandbox {
    store: Store<Guest>,
    printer: Arc<Printer>,
    instance: Option<Instance>,
    /// The `self` of methods. A sandbox for functions has none.
    receiver: Option<ResourceAny>,
    _seat: Seat,
}

/// What a sandbox takes of its host and its process, beside memory.
struct Seat {
    _mappings: Charge,
    _directories: Vec<Reservation>,
    _instance: Charge,
}

/// What a function gave back.
enum Answer {
    Value(Value, Vec<Output>),
    Constructed(ResourceAny),
}

/// All that guests may import.
pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = imports::linker(engine)?;
    wasi::replace(&mut linker)?;
    Ok(linker)
}

impl Sandbox {
    /// Instantiates the component and runs the constructor, under one timeout.
    pub(crate) async fn start(
        device: &DeviceState,
        recipe: &Recipe,
        constructor: Option<Invocation<'_>>,
        cancel: &Cancel,
    ) -> Result<Self, Fault> {
        let host = &device.host;
        let _seat = cancel.guard(device.departures.retry(|| Seat::take(host, recipe))).await??;
        let printer = Printer::new(device.id, recipe.uid, device.output.clone());
        let store = Guest::store(device, recipe, &printer)?;
        let mut sandbox = Self { store, printer, instance: None, receiver: None, _seat };
        let timeout = recipe.blueprint.options.timeout;
        let started = sandbox.enter(host, recipe.facts, timeout, cancel, async |this| {
            this.store.data_mut().meter.keep(SANDBOX_BYTES).await.map_err(Fault::poisoning)?;
            let instance = recipe.component.linked.instantiate_async(&mut this.store).await;
            this.instance = Some(instance.map_err(Failure::Instantiating)?);
            if let Some(constructor) = constructor
                && let Answer::Constructed(receiver) =
                    this.invoke(&host.limits, constructor).await?
            {
                this.receiver = Some(receiver);
            }
            Ok(())
        });
        match started.await {
            Ok(()) => Ok(sandbox),
            Err(fault) => {
                sandbox.discard().await;
                // However it failed, a constructor that has started must not run again.
                Err(if fault.progress == Progress::NeverStarted {
                    fault
                } else {
                    fault.poisoning()
                })
            }
        }
    }

    pub(crate) async fn call(
        &mut self,
        host: &Shared,
        invocation: Invocation<'_>,
        timeout: Option<Duration>,
        cancel: &Cancel,
    ) -> Result<(Value, Vec<Output>), Fault> {
        let facts = invocation.facts;
        let work = async |this: &mut Self| this.invoke(&host.limits, invocation).await;
        match self.enter(host, facts, timeout, cancel, work).await? {
            Answer::Value(value, tensors) => Ok((value, tensors)),
            Answer::Constructed(_) => Err(malformed("a constructor was called as a method")),
        }
    }

    pub(crate) async fn destruct(&mut self, host: &Shared, facts: Facts) -> Result<(), Fault> {
        let Some(receiver) = self.receiver.take() else { return Ok(()) };
        self.store.data_mut().meter.departures = None;
        let work =
            async |this: &mut Self| Ok(receiver.resource_drop_async(&mut this.store).await?);
        self.enter(host, facts, Some(DESTRUCTOR_TIMEOUT), &Cancel::default(), work).await
    }

    /// Frees the sandbox without running any more of its code.
    pub(crate) async fn discard(self) {
        if self.store.data().meter.budget.used() > DISCARD_ELSEWHERE_BYTES {
            _ = tokio::task::spawn_blocking(move || drop(self)).await;
        }
    }

    /// The one way into guest code: under the timeout, with its output passed on and its failure named.
    async fn enter<T>(
        &mut self,
        host: &Shared,
        facts: Facts,
        timeout: Option<Duration>,
        cancel: &Cancel,
        work: impl AsyncFnOnce(&mut Self) -> Result<T, Failure>,
    ) -> Result<T, Fault> {
        let guest = self.store.data_mut();
        guest.facts = facts;
        guest.meter.refusal = None;
        let stopwatch = timeout.map(|timeout| Stopwatch::new(timeout, guest.due.clone()));
        // The next tick may be a moment away, and a short call should not be interrupted by it.
        self.store.set_epoch_deadline(2);
        let printer = self.printer.clone();
        let (ticker, pass_on) = (&host.engine.ticker, || printer.pass_on());
        // Pinned here, since each future that took it by value would hold a copy.
        let result = supervise(pin!(work(self)), stopwatch, cancel, ticker, pass_on).await;
        let last_words = printer.finish();
        let refusal = self.store.data_mut().meter.refusal.take();
        result.map_err(Fault::poisoning)?.map_err(|failure| failure.explain(refusal, &last_words))
    }

    async fn invoke(
        &mut self,
        limits: &Limits,
        invocation: Invocation<'_>,
    ) -> Result<Answer, Failure> {
        let Invocation { export, arguments, tensors, facts } = invocation;
        let (store, signature) = (&mut self.store, &export.signature);
        let func = self.instance.and_then(|instance| instance.get_func(&mut *store, export.index));
        let func = func.ok_or_else(|| malformed("the component has no such function"))?;
        let receiver = self.receiver.filter(|_| signature.role == Role::Method);
        if arguments.len() != signature.params.len() {
            return Err(malformed("the number of arguments is wrong").into());
        }

        if signature.saves() {
            return Box::pin(snapshots::save(store, func, receiver, limits)).await;
        }
        if signature.restores() {
            return Box::pin(snapshots::restore(store, func, arguments, facts.index, limits)).await;
        }

        store.set_hostcall_fuel(fuel::allowance(export, limits));
        let blame = |error| Failure::calling(error, || fuel::exhausted(export, limits));

        if export.bytes_only {
            let called =
                bytes_only::call(store, func, signature, receiver, arguments, facts.index)?;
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

        let mut lowering = lower::Lowering::new(store, limits, tensors, facts.index);
        let params = lowering.arguments(receiver, signature, arguments)?;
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

impl Seat {
    fn take(host: &Shared, recipe: &Recipe) -> Result<Self, Fault> {
        let directories = recipe.blueprint.options.directories.iter();
        Ok(Self {
            _instance: host.instances.charge(1)?,
            _mappings: host.engine.reserve(recipe.component.memories)?,
            _directories: directories
                .map(|_| Reservation::new(ErrorKind::Limit))
                .collect::<Result<_, _>>()?,
        })
    }
}

/// A message that no correct controller sends.
fn malformed(why: &str) -> Fault {
    Fault::new(ErrorKind::InvalidArgument, format!("the call is malformed: {why}"))
}
