//! Calls that take and return nothing but `list<u8>`, or fail with a string.
//!
//! Wasmtime's dynamic values cost 40 bytes for each item of a list. Its typed functions copy a list
//! in one piece, but need their signature at compile time, so each such signature is spelt out here.

use std::pin::Pin;

use alongside_protocol::{Fault, Role, Signature, Type, Value};
use bytes::Bytes;
use smallvec::SmallVec;
use wasmtime::component::{ComponentNamedList, Func, Lift, Lower, ResourceAny};
use wasmtime::{Result, Store};

use super::guest::Guest;
use super::lower::own;
use super::{Answer, malformed};

/// What the guest returned, or its `err`.
type Returned = Result<Answer, String>;

type Calling<'a> = Pin<Box<dyn Future<Output = Result<Returned>> + Send + 'a>>;

pub(super) fn call<'a>(
    store: &'a mut Store<Guest>,
    func: Func,
    signature: &Signature,
    receiver: Option<ResourceAny>,
    arguments: &[Value],
    index: usize,
) -> Result<Calling<'a>, Fault> {
    let bytes = |value| match own(value, index)? {
        Value::Packed(bytes) => Ok(bytes.clone()),
        _ => Err(malformed("a value is not a `list<u8>`")),
    };
    let lists = arguments.iter().map(bytes).collect::<Result<SmallVec<[_; 4]>, _>>()?;
    macro_rules! with {
        ($($list:ident),*) => {
            match receiver {
                Some(this) => by_result(store, func, signature, (this, $($list.clone(),)*)),
                None => by_result(store, func, signature, ($($list.clone(),)*)),
            }
        };
    }
    Ok(match &lists[..] {
        [] => with!(),
        [a] => with!(a),
        [a, b] => with!(a, b),
        [a, b, c] => with!(a, b, c),
        [a, b, c, d] => with!(a, b, c, d),
        _ => return Err(malformed("there are too many arguments")),
    })
}

fn by_result<'a, P>(
    store: &'a mut Store<Guest>,
    func: Func,
    signature: &Signature,
    params: P,
) -> Calling<'a>
where
    P: ComponentNamedList + Lower + 'static,
{
    fn nothing((): ()) -> Answer {
        Answer::Value(Value::Unit, Vec::new())
    }
    fn bytes(bytes: Bytes) -> Answer {
        Answer::Value(Value::Packed(bytes), Vec::new())
    }
    match (signature.role, &signature.result) {
        (Role::Constructor, _) => {
            typed(store, func, params, |(receiver,)| Ok(Answer::Constructed(receiver)))
        }
        (_, Type::Unit) => typed(store, func, params, |()| Ok(nothing(()))),
        (_, Type::Result(ok, _)) if **ok == Type::Unit => {
            typed(store, func, params, |(result,): (Result<_, _>,)| result.map(nothing))
        }
        (_, Type::Result(..)) => {
            typed(store, func, params, |(result,): (Result<_, _>,)| result.map(bytes))
        }
        _ => typed(store, func, params, |(list,)| Ok(bytes(list))),
    }
}

fn typed<P, R>(
    store: &mut Store<Guest>,
    func: Func,
    params: P,
    answer: fn(R) -> Returned,
) -> Calling<'_>
where
    P: ComponentNamedList + Lower + 'static,
    R: ComponentNamedList + Lift + 'static,
{
    Box::pin(
        async move { func.typed::<P, R>(&*store)?.call_async(store, params).await.map(answer) },
    )
}
