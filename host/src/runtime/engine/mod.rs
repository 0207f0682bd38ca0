//! Wasmtime, set up once for a process.

mod mappings;
mod ticker;

use std::num::NonZeroUsize;
use std::process;
use std::sync::Arc;

use alongside_protocol::{ErrorKind, Fault};
use parking_lot::Mutex;
use wasmtime::component::Linker;
use wasmtime::{Config, Enabled, InstanceAllocationStrategy, PoolingAllocationConfig};

use self::mappings::Mappings;
pub(crate) use self::ticker::Ticker;
use super::capability::Capabilities;
use super::sandbox::Guest;
use crate::limits::Charge;

/// How deep a guest may recurse. Python raises `RecursionError` before it has used this much.
const GUEST_STACK_BYTES: usize = 63 << 20;

/// The rest of a guest's stack, for the host's functions.
const HOST_STACK_BYTES: usize = 1 << 20;

/// A panic in Rust takes ten of them before the guest's own begin.
const BACKTRACE_FRAMES: usize = 50;

/// Hosts share a pool, so a small host's must have room for others.
const FEWEST_SLOTS: u32 = 256;

const TABLE_ELEMENTS: usize = 1 << 18;

/// What Wasmtime may spend on an instance's globals and function references, which no limiter sees.
const BOOKKEEPING_BYTES: usize = 16 << 20;

/// A compiler, a pool of sandboxes, and all that guests may import.
pub(crate) struct Engine {
    pub(crate) wasmtime: wasmtime::Engine,
    pub(crate) linker: Linker<Guest>,
    pub(crate) ticker: Ticker,
    slots: u32,
    process: u32,
    mappings: Mappings,
}

impl Engine {
    /// An engine with room for `slots` instances. Each slot reserves 4 GiB of addresses, so hosts in
    /// one process share an engine where it is large enough.
    pub(crate) fn shared(slots: u32) -> Result<Arc<Self>, Fault> {
        static ENGINES: Mutex<Vec<Arc<Engine>>> = Mutex::new(Vec::new());
        let mut engines = ENGINES.lock();
        // A forked child inherits the list, but not the tickers' threads.
        let usable = |engine: &&Arc<Self>| engine.slots >= slots && engine.process == process::id();
        if let Some(engine) = engines.iter().find(usable) {
            return Ok(engine.clone());
        }
        let engine = Arc::new(Self::new(slots.max(FEWEST_SLOTS)).map_err(|error| {
            Fault::new(ErrorKind::Limit, format!("cannot start the WebAssembly engine: {error:#}"))
        })?);
        engines.push(engine.clone());
        Ok(engine)
    }

    /// Sets aside the mappings for an instance with this many memories.
    pub(crate) fn reserve(&self, memories: u32) -> Result<Charge, Fault> {
        self.mappings.reserve(memories as usize)
    }

    fn new(slots: u32) -> wasmtime::Result<Self> {
        let (mappings, pooled) = Mappings::pool(slots)?;
        let mut config = Config::new();
        config
            .epoch_interruption(true)
            .concurrency_support(false)
            .max_wasm_stack(GUEST_STACK_BYTES)
            .async_stack_size(GUEST_STACK_BYTES + HOST_STACK_BYTES)
            // Gives the pages of a deep recursion back when its instance goes.
            .async_stack_zeroing(true)
            .coredump_on_trap(true)
            .wasm_backtrace_max_frames(NonZeroUsize::new(BACKTRACE_FRAMES))
            .wasm_memory64(false)
            // The collector is there for exceptions alone, and never frees.
            .wasm_gc(false)
            .allocation_strategy(pool(pooled));
        let (wasmtime, slots, mappings) = match wasmtime::Engine::new(&config) {
            // No later engine could be larger than one that took all the room there was.
            Ok(engine) => (engine, if pooled < slots { u32::MAX } else { slots }, mappings),
            Err(error) => {
                tracing::debug!(%error, "cannot reserve a pool of sandboxes; allocating each on demand");
                config.allocation_strategy(InstanceAllocationStrategy::OnDemand);
                (wasmtime::Engine::new(&config)?, u32::MAX, Mappings::OnDemand)
            }
        };
        Ok(Self {
            linker: Capabilities::linker(&wasmtime)?,
            ticker: Ticker::start(wasmtime.clone())?,
            wasmtime,
            slots,
            process: process::id(),
            mappings,
        })
    }
}

fn pool(slots: u32) -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    // A component made of many modules, as a Python guest is, needs several tables and instances.
    pool.total_component_instances(slots)
        .total_memories(slots)
        .total_stacks(slots)
        .total_gc_heaps(slots)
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
