//! The kernel's limit on a process's memory mappings.
//!
//! A process that has used them all cannot allocate or start a thread, and aborts. So sandboxes are
//! counted against the limit, and refused while there is still some room.

use std::fs;
use std::sync::{Arc, LazyLock};

use alongside_protocol::Fault;

use crate::limits::{Budget, Charge, Scope};

/// A stack and its guard page.
const PER_STACK: usize = 2;

/// A linear memory: the pages before its data, the data, the pages after it, and the guard.
const PER_MEMORY: usize = 4;

/// Left for all else that the process maps from now on.
const SPARE: u64 = 2048;

/// Where an engine's instances get their mappings.
pub(super) enum Mappings {
    /// A slot keeps its mappings when it is emptied, so all are set aside for good.
    Pool {
        _all_slots: Charge,
        memories: Arc<Budget>,
    },
    OnDemand,
}

impl Mappings {
    /// The mappings for a pool of `wanted` slots, or of as many as can be filled, and how many that is.
    pub(super) fn pool(wanted: u32) -> Result<(Self, u32), Fault> {
        const PER_SLOT: usize = PER_STACK + PER_MEMORY;
        let fillable = u32::try_from(budget().left() / PER_SLOT as u64).unwrap_or(u32::MAX);
        let slots = wanted.min(fillable);
        // A pool of the wanted size is not full for want of mappings, and says so itself.
        let memories = if slots < wanted { slots.into() } else { u64::MAX };
        let _all_slots = budget().charge(slots as usize * PER_SLOT)?;
        Ok((Self::Pool { _all_slots, memories: Budget::new(Scope::Mappings, memories) }, slots))
    }

    pub(super) fn reserve(&self, memories: usize) -> Result<Charge, Fault> {
        match self {
            Self::Pool { memories: left, .. } => left.charge(memories.max(1)),
            // Each memory has a guard of its own in front, too.
            Self::OnDemand => budget().charge(PER_STACK + memories * (PER_MEMORY + 1)),
        }
    }
}

/// The mappings that sandboxes may take, over all engines.
fn budget() -> &'static Arc<Budget> {
    static BUDGET: LazyLock<Arc<Budget>> =
        LazyLock::new(|| Budget::new(Scope::Mappings, available().unwrap_or(u64::MAX)));
    &BUDGET
}

fn available() -> Option<u64> {
    let limit: u64 = fs::read_to_string("/proc/sys/vm/max_map_count").ok()?.trim().parse().ok()?;
    let maps = fs::read("/proc/self/maps").ok()?;
    let in_use = maps.split(|byte| *byte == b'\n').count() as u64;
    Some(limit.saturating_sub(in_use + SPARE))
}
