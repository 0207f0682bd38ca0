//! Budgets, and waiting for room in them.
//!
//! Whatever a guest or a controller can make the host hold is charged to a [`Budget`], and is given
//! back when its [`Charge`] is dropped.

pub(crate) mod addresses;
mod array_memory;
mod budget;
mod machine;
mod removals;

pub(crate) use self::array_memory::{ArrayMemory, Shard};
pub(crate) use self::budget::{Budget, Charge, Scope};
pub(crate) use self::machine::machine_memory_bytes;
pub(crate) use self::removals::{PendingRemovals, Removal};
