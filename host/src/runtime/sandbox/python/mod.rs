//! Python guests, which are called through their interpreter's one interface.
//!
//! An *image* is a component with CPython and some packages. A user's class is a *program*, which
//! the image runs, so a new class needs no compiling. A standalone component is an image with a
//! program built in. python/sandbox/runtime/wit has the interface.
//!
//! | Module | Holds |
//! |---|---|
//! | `encode`, `decode` | values in the form that crosses |
//! | `traceback` | where a guest was when it was stopped |

mod decode;
mod encode;
mod traceback;

use alongside_protocol::{Fault, Limits, Type, Value};
use bytes::Bytes;
use wasmtime::Store;
use wasmtime::component::{Instance, TypedFunc};

use self::decode::Decoder;
use self::encode::Encoder;
use super::failure::Failure;
use super::{Guest, Handle, Invocation, Settings, fuel, lift};
use crate::limits::Charge;
use crate::runtime::component::Interpreter;
use crate::runtime::{CallOutput, GuestTensor};

/// The type codes of Python's `marshal` format that values use.
mod code {
    pub(super) const NONE: u8 = b'N';
    pub(super) const FALSE: u8 = b'F';
    pub(super) const TRUE: u8 = b'T';
    pub(super) const INT32: u8 = b'i';
    /// Python reads this, but writes `LONG`.
    pub(super) const INT64: u8 = b'I';
    pub(super) const LONG: u8 = b'l';
    pub(super) const FLOAT: u8 = b'g';
    pub(super) const BYTES: u8 = b's';
    pub(super) const TEXT: u8 = b'u';
    pub(super) const TUPLE: u8 = b'(';
    pub(super) const LIST: u8 = b'[';
}

type Tensors = Vec<Handle<GuestTensor>>;
type Archive = Option<Handle<GuestTensor>>;
type Reply = Result<(Bytes, Tensors), String>;

/// The interpreter in one sandbox.
pub(super) struct Python {
    load: TypedFunc<(Archive, Bytes), (Result<Bytes, String>,)>,
    call: TypedFunc<(Bytes, Tensors), (Reply,)>,
    close: TypedFunc<(), ()>,
    thread_state: u32,
}

impl Python {
    pub(super) fn new(
        store: &mut Store<Guest>,
        instance: Instance,
        interpreter: &Interpreter,
    ) -> wasmtime::Result<Self> {
        Ok(Self {
            load: instance.get_typed_func(&mut *store, interpreter.load)?,
            call: instance.get_typed_func(&mut *store, interpreter.call)?,
            close: instance.get_typed_func(&mut *store, interpreter.close)?,
            thread_state: interpreter.thread_state,
        })
    }

    /// Runs the user's modules and definitions.
    pub(super) async fn load(
        &self,
        store: &mut Store<Guest>,
        settings: &Settings<'_>,
        limits: &Limits,
    ) -> Result<(), Failure> {
        let program = settings.component.program.as_ref();
        // All instances share the program's bytes, so none is charged for them.
        let free = Charge::empty(&store.data().limiter.budget);
        let archive = program.map(|program| GuestTensor::of_bytes(program.archive.clone(), free));
        let archive = match archive.transpose()? {
            Some(tensor) => Some(store.data_mut().hold(tensor)?),
            None => None,
        };
        let known = program.and_then(|program| program.bytecode.get()).cloned().unwrap_or_default();
        store.set_hostcall_fuel(fuel::covering(limits.component_bytes));
        let (compiled,) = self.load.call_async(store, (archive, known)).await?;
        let compiled = compiled.map_err(|traceback| lift::guest_error(traceback, limits))?;
        if let Some(program) = program {
            program.bytecode.get_or_init(|| compiled);
        }
        Ok(())
    }

    pub(super) async fn call(
        &self,
        store: &mut Store<Guest>,
        limits: &Limits,
        invocation: Invocation<'_>,
    ) -> Result<CallOutput, Failure> {
        let export = invocation.export;
        let (request, tensors) =
            Encoder::request(invocation, limits, &store.data().limiter.budget)?;
        let handles = tensors.into_iter().map(|tensor| store.data_mut().hold(tensor));
        let handles = handles.collect::<Result<_, _>>()?;

        // Encoded, no item is as large as one of Wasmtime's values. Bytes come on top of those.
        let fuel =
            fuel::allowance(export, limits).saturating_add(fuel::covering(limits.message_bytes));
        let shortage = fuel::set(store, fuel, export.may_return_much);
        let called = self.call.call_async(&mut *store, (request, handles)).await;
        let (reply,) = called.map_err(|error| {
            Failure::calling(error, || shortage.or(fuel::exhausted(export, limits)))
        })?;
        let (value, handles) = reply.map_err(|report| raised(report, limits))?;
        let tensors =
            handles.into_iter().map(|handle| store.data_mut().take_tensor(handle).map(Some));
        Ok(Decoder::result(export, limits, value, tensors.collect::<Result<_, _>>()?)?)
    }

    /// Seeds the interpreter's generators anew, and grows its heap by about `free_bytes`. It gives
    /// false, and leaves them alone, if the user's modules have used them.
    pub(super) async fn reseed(
        &self,
        store: &mut Store<Guest>,
        free_bytes: u32,
    ) -> wasmtime::Result<bool> {
        let request = Encoder::own_request("alongside-reseed", free_bytes)?;
        store.set_hostcall_fuel(fuel::covering(1 << 20));
        match self.call.call_async(store, (request, Vec::new())).await? {
            (Ok((value, _)),) => Ok(*value == [code::TRUE]),
            (Err(traceback),) => wasmtime::bail!("cannot seed its generators: {traceback}"),
        }
    }

    /// Drops the object, and lets the interpreter run its finalizers.
    pub(super) async fn close(&self, store: &mut Store<Guest>) -> Result<(), Failure> {
        Ok(self.close.call_async(store, ()).await?)
    }

    /// Adds to a fault's message where the guest was stopped. The store cannot be used afterwards.
    pub(super) async fn locate(&self, store: &mut Store<Guest>, mut fault: Fault) -> Fault {
        if let Some(frames) = traceback::read(store, self.thread_state).await {
            fault.message =
                format!("{}\nIt was here (most recent call last):{frames}", fault.message);
        }
        fault
    }
}

/// The failure for an exception. Its traceback may be followed by a NUL and the exception as data,
/// which is for the controller and is no part of the message.
fn raised(report: String, limits: &Limits) -> Fault {
    let traceback = report.split('\0').next().unwrap_or_default().to_owned();
    let mut fault = lift::guest_error(traceback, limits);
    if fault.value.is_some() && limits.check_message(report.len() as u64).is_ok() {
        fault.value = Some(Box::new((Value::String(report), Vec::new())));
    }
    fault
}

/// Whether a list's items count towards the limit on items. Bytes count only as a message.
fn counts_items(item: &Type) -> bool {
    *item != Type::U8
}

/// `none` or `some` of an option.
fn option(payload: Option<Value>) -> Value {
    Value::Case(usize::from(payload.is_some()), payload.unwrap_or(Value::Unit).into())
}
