//! Saving and restoring an instance's state, through Wasmtime's typed functions, which copy a list
//! of bytes in one piece.

use alongside_protocol::{Limits, Value};
use bytes::Bytes;
use wasmtime::Store;
use wasmtime::component::{ComponentNamedList, Func, Lift, Lower, ResourceAny};

use super::failure::Failure;
use super::guest::Guest;
use super::lower::own;
use super::{Answer, fuel, lift, malformed};

pub(super) async fn save(
    store: &mut Store<Guest>,
    func: Func,
    receiver: Option<ResourceAny>,
    limits: &Limits,
) -> Result<Answer, Failure> {
    let receiver = receiver.ok_or_else(|| malformed("there is no instance to save"))?;
    let state: Bytes = call(store, func, (receiver,), limits).await?;
    if state.len() as u64 > limits.state_bytes() {
        return Err(limits.state_too_large().started().into());
    }
    Ok(Answer::Value(Value::Packed(state), Vec::new()))
}

/// Calls the export that takes one state, or the one that takes all. Wasmtime checks which it is.
pub(super) async fn restore(
    store: &mut Store<Guest>,
    func: Func,
    arguments: &[Value],
    index: usize,
    limits: &Limits,
) -> Result<Answer, Failure> {
    let state = |value: &Value| match value {
        Value::Packed(bytes) => Ok(bytes.clone()),
        _ => Err(malformed("a saved state is not a `list<u8>`")),
    };
    let [argument] = arguments else { return Err(malformed("there is no saved state").into()) };
    let instance = match own(argument, index)? {
        Value::Items(all) => {
            let all = all.iter().map(state).collect::<Result<Vec<_>, _>>()?;
            call(store, func, (all,), limits).await
        }
        one => call(store, func, (state(one)?,), limits).await,
    };
    instance.map(Answer::Constructed)
}

async fn call<P, T>(
    store: &mut Store<Guest>,
    func: Func,
    params: P,
    limits: &Limits,
) -> Result<T, Failure>
where
    P: ComponentNamedList + Lower + 'static,
    T: Lift + 'static,
{
    let shortage = fuel::set(store, fuel::covering(limits.state_bytes()), true);
    let called = func.typed::<P, (Result<T, String>,)>(&*store)?.call_async(store, params).await;
    let (result,) = called
        .map_err(|error| Failure::calling(error, || shortage.or(limits.state_too_large())))?;
    result.map_err(|why| lift::guest_error(why, limits).into())
}
