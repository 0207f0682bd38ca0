//! Wasmtime, set up once for a process.

mod forks;
mod layout;
mod mappings;
mod ticker;
mod traps;

use std::sync::{Arc, Weak};

use alongside_protocol::sync::{Mutex, PerProcess};
use alongside_protocol::{ErrorKind, Fault};
use wasmtime::component::Linker;
use wasmtime::{Config, Enabled, PoolingAllocationConfig};

pub(crate) use self::layout::{Layout, Stack};
pub(crate) use self::mappings::reserve_devices;
use self::mappings::{Mappings, WARM_SLOTS};
pub(crate) use self::ticker::Ticker;
pub use self::traps::behind_trap_handler;
use super::capability::Capabilities;
use super::sandbox::Guest;
use crate::limits::{Charge, addresses};

/// A pool of up to this size outlives its last host, since making one takes longer than all else
/// that a new host does.
const MOST_KEPT_SLOTS: u32 = 2048;

/// Hosts share a pool, so a small host's must have room for others.
const FEWEST_SLOTS: u32 = 256;

const TABLE_ELEMENTS: usize = 1 << 18;

/// What Wasmtime may spend on an instance's globals and function references, which no limiter sees.
const BOOKKEEPING_BYTES: usize = 16 << 20;

/// A compiler, a pool of sandboxes, and all that guests may import.
pub(crate) struct Engine {
    pub(crate) linker: Linker<Guest>,
    pub(crate) layout: Layout,
    slots: u32,
    // Last, so that they are given back only when the pool has been.
    mappings: Mappings,
}

/// One host's engines. Wasmtime fixes the size of stacks for a whole engine, so there is one for
/// each size, which starts when the first component needs it.
pub(crate) struct Engines {
    slots: u32,
    by_stack: Mutex<[Option<Arc<Engine>>; 2]>,
}

/// A process's engines for one size of stack.
#[derive(Default)]
struct Shared {
    live: Vec<Weak<Engine>>,
    kept: Option<Arc<Engine>>,
}

impl Engines {
    pub(crate) fn new(slots: u32) -> Self {
        forks::pause_guests_for_forks();
        addresses::refresh();
        Self { slots, by_stack: Mutex::default() }
    }

    pub(crate) fn get(&self, stack: Stack) -> Result<Arc<Engine>, Fault> {
        match &mut self.by_stack.lock()[stack as usize] {
            Some(engine) => Ok(engine.clone()),
            none => Ok(none.insert(Engine::shared(self.slots, stack)?).clone()),
        }
    }
}

impl Engine {
    /// An engine with room for `slots` instances. Each slot reserves 4 GiB of addresses, so hosts in
    /// one process share an engine where it is large enough.
    fn shared(slots: u32, stack: Stack) -> Result<Arc<Self>, Fault> {
        static BY_STACK: PerProcess<Mutex<[Shared; 2]>> = PerProcess::new();
        let engines = &mut BY_STACK.get().lock()[stack as usize];
        engines.live.retain(|engine| engine.strong_count() > 0);
        let mut live = engines.live.iter().filter_map(Weak::upgrade);
        if let Some(engine) = live.find(|engine| engine.slots >= slots) {
            return Ok(engine);
        }
        engines.kept = None;
        let engine = Arc::new(Self::new(slots.max(FEWEST_SLOTS), stack).map_err(|error| {
            Fault::new(ErrorKind::Limit, format!("cannot start the WebAssembly engine: {error:#}"))
        })?);
        engines.live.push(Arc::downgrade(&engine));
        engines.kept = (slots <= MOST_KEPT_SLOTS).then(|| engine.clone());
        Ok(engine)
    }

    /// Sets aside the mappings for an instance with this many memories.
    pub(crate) fn reserve(&self, memories: u32) -> Result<Charge, Fault> {
        if !self.layout.has_room_for(0) {
            let message = "the process has no addresses left for another instance; close some \
                           objects, or raise `ulimit -v`";
            return Err(Fault::new(ErrorKind::Limit, message));
        }
        self.mappings.reserve(memories as usize)
    }

    fn new(slots: u32, stack: Stack) -> wasmtime::Result<Self> {
        Self::pooled(slots, stack).or_else(|error| {
            tracing::debug!(%error, "cannot reserve a pool of sandboxes; allocating each on demand");
            Self::on_demand(stack)
        })
    }

    fn pooled(slots: u32, stack: Stack) -> wasmtime::Result<Self> {
        let (mappings, pooled) = Mappings::pool(slots)?;
        Ok(Self {
            linker: link(Layout::Full.config(stack).allocation_strategy(pool(pooled)))?,
            layout: Layout::Full,
            // No later engine could be larger than one that took all the room there was.
            slots: if pooled < slots { u32::MAX } else { slots },
            mappings,
        })
    }

    fn on_demand(stack: Stack) -> wasmtime::Result<Self> {
        let layout = if addresses::are_limited() { Layout::Compact } else { Layout::Full };
        let linker = link(&layout.config(stack))?;
        Ok(Self { linker, layout, slots: u32::MAX, mappings: Mappings::on_demand() })
    }
}

fn link(config: &Config) -> wasmtime::Result<Linker<Guest>> {
    let engine = traps::while_creating_engine(|| wasmtime::Engine::new(config))?;
    Ticker::of_process().add(&engine)?;
    Capabilities::linker(&engine)
}

fn pool(slots: u32) -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    // A component made of many modules, as a Python guest is, needs several tables and instances.
    pool.total_component_instances(slots)
        .total_memories(slots)
        .total_stacks(slots)
        .total_gc_heaps(slots)
        .max_unused_warm_slots(WARM_SLOTS.into())
        .total_tables(slots.saturating_mul(4))
        .total_core_instances(slots.saturating_mul(32))
        .max_memories_per_module(16)
        .max_tables_per_module(16)
        .max_core_instance_size(BOOKKEEPING_BYTES)
        .max_component_instance_size(BOOKKEEPING_BYTES)
        .table_elements(TABLE_ELEMENTS)
        .async_stack_keep_resident(32 << 10);
    // Where the kernel can name the few pages that a guest wrote to, resetting them in place is
    // cheaper than unmapping them and faulting them in again for the next instance.
    if PoolingAllocationConfig::is_pagemap_scan_available() {
        pool.pagemap_scan(Enabled::Auto)
            .linear_memory_keep_resident(256 << 10)
            .table_keep_resident(64 << 10);
    }
    pool
}
