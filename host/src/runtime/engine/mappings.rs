//! The kernel's limit on a process's memory mappings.
//!
//! A process that has used them all cannot allocate or start a thread, and aborts. So sandboxes and
//! devices are counted against the limit, and refused while there is still some room.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::sync::Arc;

use alongside_protocol::sync::{Mutex, PerProcess};
use alongside_protocol::{ErrorKind, Fault};

use crate::limits::{Budget, Charge, Scope};

/// A stack and its guard page.
const PER_STACK: usize = 2;

/// A linear memory: the pages before its data, the data, the pages after it, and the guard.
const PER_MEMORY: usize = 4;

/// A worker's stack, and the two that Rust and Wasmtime give it for signals.
const PER_DEVICE: usize = 3 * PER_STACK;

/// A pool uses this many more slots than it ever had filled at once, before it reuses them.
pub(super) const WARM_SLOTS: u16 = 100;

/// Left for all else that the process maps from now on.
const SPARE: u64 = 2048;

/// Where an engine's instances get their mappings.
pub(super) struct Mappings {
    process: &'static ProcessMappings,
    pool: Option<Pool>,
}

struct Pool {
    slots: usize,
    memories: Arc<Budget>,
    /// How many slots have been used, and the pool's mappings. A slot keeps them when it is emptied.
    used: Mutex<(usize, Charge)>,
}

/// All of a process's mappings.
struct ProcessMappings {
    budget: Arc<Budget>,
    /// Those that nothing has charged for, and the total at which to count them again.
    others: Mutex<(Charge, u64)>,
}

impl Mappings {
    pub(super) fn on_demand() -> Self {
        Self { process: ProcessMappings::of_process(), pool: None }
    }

    /// The mappings for a pool of `wanted` slots, or of as many as can be filled, and how many that is.
    pub(super) fn pool(wanted: u32) -> Result<(Self, u32), Fault> {
        let process = ProcessMappings::of_process();
        *process.others.lock() = (Charge::empty(&process.budget), 0);
        process.charge(0)?;
        let fillable = process.budget.left() / (PER_STACK + PER_MEMORY) as u64;
        let slots = wanted.min(fillable.try_into().unwrap_or(u32::MAX));
        // A pool of the wanted size is not full for want of mappings, and says so itself.
        let memories = if slots < wanted { slots.into() } else { u64::MAX };
        let pool = Pool {
            slots: slots as usize,
            memories: Budget::new(Scope::Mappings, memories),
            used: Mutex::new((0, process.charge(slots as usize * PER_STACK)?)),
        };
        Ok((Self { process, pool: Some(pool) }, slots))
    }

    pub(super) fn reserve(&self, memories: usize) -> Result<Charge, Fault> {
        let Some(pool) = &self.pool else {
            // Each memory has a guard of its own in front, too.
            return self.process.charge(PER_STACK + memories * (PER_MEMORY + 1));
        };
        let charge = pool.memories.charge(memories.max(1))?;
        let filled = usize::try_from(pool.memories.used()).unwrap_or(pool.slots);
        let (used, mappings) = &mut *pool.used.lock();
        let needed = (filled + usize::from(WARM_SLOTS)).min(pool.slots);
        if needed > *used {
            mappings.join(self.process.charge((needed - *used) * PER_MEMORY)?);
            *used = needed;
        }
        Ok(charge)
    }
}

/// Sets aside the mappings for the threads of this many devices.
pub(crate) fn reserve_devices(count: usize) -> Result<Charge, Fault> {
    ProcessMappings::of_process().charge(count * PER_DEVICE).map_err(|_| {
        let message = format!(
            "{count} more devices would pass the system's limit on memory mappings; close other \
             clusters, or raise `vm.max_map_count` with sysctl"
        );
        Fault::new(ErrorKind::Limit, message)
    })
}

impl ProcessMappings {
    fn of_process() -> &'static Self {
        static MAPPINGS: PerProcess<ProcessMappings> = PerProcess::new();
        MAPPINGS.get()
    }

    /// The rest of the program maps too. Counting is slow, so it is done whenever half of the room
    /// that was left has been given out.
    fn charge(&self, count: usize) -> Result<Charge, Fault> {
        let (others, count_at) = &mut *self.others.lock();
        if self.budget.used() >= *count_at {
            let unknown = in_use().saturating_sub(self.budget.used()).min(self.budget.left());
            others.grow(unknown.try_into().unwrap_or(usize::MAX))?;
            *count_at = self.budget.used() + (self.budget.left() / 2).max(SPARE / 8);
        }
        self.budget.charge(count)
    }
}

impl Default for ProcessMappings {
    fn default() -> Self {
        let limit = fs::read_to_string("/proc/sys/vm/max_map_count").ok();
        let limit = limit.and_then(|text| text.trim().parse().ok()).unwrap_or(u64::MAX);
        let budget = Budget::new(Scope::Mappings, limit.saturating_sub(SPARE));
        Self { others: Mutex::new((Charge::empty(&budget), 0)), budget }
    }
}

fn in_use() -> u64 {
    let lines = |maps| BufReader::new(maps).split(b'\n').map_while(Result::ok).count() as u64;
    File::open("/proc/self/maps").map_or(0, lines)
}
