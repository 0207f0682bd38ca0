//! Wasmtime's settings, which depend on how many addresses a sandbox may take.

use std::num::NonZeroUsize;

use wasmtime::Config;

use crate::limits::addresses;

/// The rest of a guest's stack, for the host's functions.
const HOST_STACK_BYTES: usize = 1 << 20;

/// A panic in Rust takes ten of them before the guest's own begin.
const BACKTRACE_FRAMES: usize = 50;

/// How far a compact memory can grow before it is copied to a larger place.
const GROWTH_BYTES: u64 = 32 << 20;

/// Enough for that, for a stack, and for the rest of the process to go on.
const SPARE_BYTES: usize = 192 << 20;

/// How deep a guest may recurse. No memory limit counts a stack, so only Python gets a large one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stack {
    Small,
    /// Python raises `RecursionError` before it has used this up.
    Large,
}

impl Stack {
    fn bytes(self) -> usize {
        match self {
            Self::Small => 1 << 20,
            Self::Large => 63 << 20,
        }
    }
}

/// How linear memories lie among the process's addresses. Code is compiled for one layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// Each takes all 4 GiB that it can address, so the processor does the checking of bounds.
    Full,
    /// Each takes little more than its size, and the guest's code checks bounds.
    Compact,
}

impl Layout {
    /// Whether a memory could move to a place of this size, and leave the process some addresses.
    pub(crate) fn has_room_for(self, bytes: usize) -> bool {
        self == Self::Full || addresses::room_if_less(bytes.saturating_add(SPARE_BYTES)).is_none()
    }

    pub(crate) fn config(self, stack: Stack) -> Config {
        let mut config = Config::new();
        config
            .epoch_interruption(true)
            .concurrency_support(false)
            .max_wasm_stack(stack.bytes())
            .async_stack_size(stack.bytes() + HOST_STACK_BYTES)
            // Gives the pages of a deep recursion back when its instance goes.
            .async_stack_zeroing(true)
            .coredump_on_trap(true)
            .wasm_backtrace_max_frames(NonZeroUsize::new(BACKTRACE_FRAMES))
            .wasm_memory64(false)
            // The collector is there for exceptions alone, and never frees.
            .wasm_gc(false);
        if self == Self::Compact {
            config
                .memory_reservation(0)
                .memory_reservation_for_growth(GROWTH_BYTES)
                .memory_guard_size(64 << 10);
        }
        config
    }
}
