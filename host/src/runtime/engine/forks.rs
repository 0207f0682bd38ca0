//! Letting a forked child use Wasmtime.
//!
//! Wasmtime has one table of all compiled code in a process, whose lock a guest takes when it traps.
//! A child that inherited the lock could never load a component, so guests pause for a fork.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Ticker;

/// Has every later fork of this process, and of its children, wait for guests to yield.
pub(super) fn pause_guests_for_forks() {
    extern "C" fn before() {
        Ticker::of_process().pause();
    }
    extern "C" fn after_in_parent() {
        Ticker::of_process().resume();
    }
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    if !REGISTERED.swap(true, Relaxed) {
        // SAFETY: both run in the parent, where any function may be called, and neither unwinds.
        unsafe { libc::pthread_atfork(Some(before), Some(after_in_parent), None) };
    }
}
