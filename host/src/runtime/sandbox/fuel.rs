//! How much a guest may hand to the host at once.
//!
//! Wasmtime counts what it is about to allocate for a guest's values against an allowance that it
//! calls fuel, so a result that is far too large is refused before it is expanded. One that is only
//! a little too large is refused afterwards, by an exact count.
//!
//! Wasmtime aborts if one of those allocations fails, so the fuel is also kept within what the
//! process can still allocate.

use alongside_protocol::{ErrorKind, Fault, Limits};
use bytesize::ByteSize;
use wasmtime::Store;
use wasmtime::component::Val;

use super::Guest;
use crate::limits::addresses;
use crate::runtime::Export;

/// A chunk for `tensor-builder.append` must fit, however low the limits are.
const MIN_BYTES: u64 = 32 << 20;

/// For the records and cases around a result's lists and strings.
const SLACK_BYTES: u64 = 1 << 20;

/// A call's devices lift their results at about the same time, so up to this many share the room.
const MOST_SHARES: usize = 8;

/// How much fuel a call was given, if that is less than its limits allow.
#[derive(Clone, Copy)]
pub(super) struct Shortage(Option<usize>);

impl Shortage {
    /// The failure for a result that used its fuel up. `over_limit` is for one that had it all.
    pub(super) fn or(self, over_limit: Fault) -> Fault {
        let Self(Some(bytes)) = self else { return over_limit };
        let message = format!(
            "the result is over the {} that the host's process can allocate for it; return less at \
             once, or raise the process's limit on memory",
            ByteSize(bytes as u64)
        );
        Fault::new(ErrorKind::Limit, message)
    }
}

/// Gives a call the fuel that is `wanted`, or as much as there is room for.
pub(super) fn set(store: &mut Store<Guest>, wanted: usize, may_return_much: bool) -> Shortage {
    let mut fuel = wanted;
    if may_return_much {
        // A list that grows by doubling takes up to twice its size.
        let shares = store.data().capabilities.device.rank.count.clamp(1, MOST_SHARES);
        if let Some(room) = addresses::room_if_less(wanted.saturating_mul(2 * shares)) {
            fuel = (room / 2 / shares).max(covering(0).min(room / 2)).min(wanted);
        }
    }
    store.set_hostcall_fuel(fuel);
    Shortage((fuel < wanted).then_some(fuel))
}

pub(super) fn allowance(export: &Export, limits: &Limits) -> usize {
    let items = limits.list_items.saturating_mul(size_of::<Val>() as u64);
    covering(match (export.expands_lists, export.returns_string) {
        (false, _) => limits.message_bytes,
        (true, false) => items,
        (true, true) => items.saturating_add(limits.message_bytes),
    })
}

/// The allowance for a result of up to this size.
pub(super) fn covering(bytes: u64) -> usize {
    bytes.max(MIN_BYTES).saturating_add(SLACK_BYTES).try_into().unwrap_or(usize::MAX)
}

/// The failure for a result that used up its [`allowance`].
pub(super) fn exhausted(export: &Export, limits: &Limits) -> Fault {
    let items = format!("{} list items, counting the fields of each", limits.list_items);
    let bytes = format!("{} for a message", ByteSize(limits.message_bytes));
    let limit = match (export.expands_lists, export.returns_string) {
        (false, _) => bytes,
        (true, false) => items,
        (true, true) => format!("{items}, or of {bytes}"),
    };
    let message =
        format!("the result is over the host's limit of {limit}; return bulk data as a tensor");
    Fault::new(ErrorKind::Limit, message)
}
