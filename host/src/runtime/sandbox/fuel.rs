//! How much a guest may hand to the host at once.
//!
//! Wasmtime counts what it is about to allocate for a guest's values against an allowance that it
//! calls fuel, so a result that is far too large is refused before it is expanded. One that is only
//! a little too large is refused afterwards, by an exact count.

use alongside_protocol::{ErrorKind, Fault, Limits};
use bytesize::ByteSize;
use wasmtime::component::Val;

use crate::runtime::Export;

/// A chunk for `tensor-builder.append` must fit, however low the limits are.
const MIN_BYTES: u64 = 32 << 20;

/// For the records and cases around a result's lists and strings.
const SLACK_BYTES: u64 = 1 << 20;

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
