//! A stack in linear memory that grows by segments.
//!
//! The linker's stack holds about 2,000 of the interpreter's own frames, and a larger one would
//! count towards every instance's memory limit. So `_builder/patches.py` puts a check in front of
//! the interpreter's loop, which moves to a new segment when the present one is nearly full.
//! CPython raises `RecursionError` at the limit that is set here.

use std::alloc::{self, Layout};
use std::ops::Range;
use std::sync::Mutex;

use pyo3::prelude::*;

/// The linker puts its stack at the start of memory.
const FIRST: Range<usize> = 0..1 << 20;

const SEGMENT: Layout = Layout::new::<[u128; 1 << 16]>();

/// The host's own stack, which the guest cannot see, must hold all the frames that these do.
const MAX_SEGMENTS: usize = 9;

/// For functions that run between two of CPython's checks.
const RESERVE_BYTES: usize = 64 << 10;

/// CPython aborts this far below the point where it raises.
const MARGIN_BYTES: usize = 32 << 10;

/// Where `c_stack_top`, `c_stack_soft_limit` and `c_stack_hard_limit` lie in a thread's state.
const LIMITS_OFFSET: usize = 708;

static SEGMENTS: Mutex<Vec<Range<usize>>> = Mutex::new(Vec::new());

/// Tells CPython where the first segment ends.
#[pyfunction]
pub(crate) fn guard_stack() {
    set_limits(&FIRST);
}

/// The thread state's address, and the table indices of the functions that enter and leave a segment.
#[pyfunction]
pub(crate) fn stack_hooks() -> (usize, usize, usize) {
    (thread_state().addr(), (enter as *const ()).addr(), (leave as *const ()).addr())
}

/// Gives the top of a new segment, or 0 if there can be no more.
extern "C" fn enter() -> usize {
    let Ok(mut segments) = SEGMENTS.lock() else { return 0 };
    if segments.len() == MAX_SEGMENTS || segments.try_reserve(1).is_err() {
        return 0;
    }
    // SAFETY: The size is not 0.
    let start = unsafe { alloc::alloc(SEGMENT) }.expose_provenance();
    if start == 0 {
        return 0;
    }
    let segment = start..start + SEGMENT.size();
    set_limits(&segment);
    segments.push(segment);
    start + SEGMENT.size()
}

/// Frees the latest segment, which the stack pointer has left.
extern "C" fn leave() {
    let Ok(mut segments) = SEGMENTS.lock() else { return };
    let Some(left) = segments.pop() else { return };
    set_limits(segments.last().unwrap_or(&FIRST));
    // SAFETY: `enter` allocated it with this layout, and its frames have all returned.
    unsafe { alloc::dealloc(std::ptr::with_exposed_provenance_mut(left.start), SEGMENT) };
}

fn set_limits(segment: &Range<usize>) {
    let hard = segment.start + RESERVE_BYTES - MARGIN_BYTES;
    let limits = [segment.end, hard + MARGIN_BYTES, hard];
    // SAFETY: These are three words of the one thread's state, in the one CPython that is linked.
    unsafe { thread_state().byte_add(LIMITS_OFFSET).cast::<[usize; 3]>().write(limits) };
}

fn thread_state() -> *mut pyo3::ffi::PyThreadState {
    // SAFETY: Every caller runs under the interpreter.
    unsafe { pyo3::ffi::PyThreadState_Get() }
}
