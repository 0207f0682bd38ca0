//! Telling jitted calls of Ctrl-C.
//!
//! They run on XLA's threads, or on the main one in the middle of a program, where Python cannot raise
//! anything. So a handler of ours goes in front of Python's own. `signal.signal` takes it away again,
//! and the calls that run afterwards have it put back.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::{mem, ptr, thread};

use pyo3::prelude::*;

/// The address of Python's handler, which is the first that was found. Ours goes in front of no other,
/// since another library's may itself call ours.
static PYTHONS: AtomicUsize = AtomicUsize::new(0);

/// Whether Ctrl-C raises `KeyboardInterrupt`. A program that handles it keeps its calls.
static RAISES: AtomicBool = AtomicBool::new(false);

static RENEWING: AtomicBool = AtomicBool::new(false);

/// Has Ctrl-C reach jitted calls from now on.
pub(crate) fn watch(py: Python<'_>) {
    alongside_xla::watch_for_interrupts(renew);
    _ = install(py);
}

/// Takes the GIL on a thread of its own, so that no call ever waits for it.
fn renew() {
    if pythons_action().is_some() && !RENEWING.swap(true, SeqCst) {
        let spawned = thread::Builder::new().name("alongside-ctrl-c".into()).spawn(|| {
            Python::try_attach(|py| _ = install(py));
            RENEWING.store(false, SeqCst);
        });
        if spawned.is_err() {
            RENEWING.store(false, SeqCst);
        }
    }
}

fn install(py: Python<'_>) -> PyResult<()> {
    // This module is all C, so the GIL is held from here on, and `signal.signal` cannot come between.
    let signal = py.import("_signal")?;
    let default = signal.getattr("default_int_handler")?;
    let raises = signal.call_method1("getsignal", (libc::SIGINT,))?.is(default);
    if let Some(mut action) = pythons_action() {
        RAISES.store(raises, SeqCst);
        PYTHONS.store(mem::replace(&mut action.sa_sigaction, address()), SeqCst);
        // SAFETY: the action is valid, and its flags ask for a handler of the kind that ours is.
        unsafe { libc::sigaction(libc::SIGINT, &action, ptr::null_mut()) };
    }
    Ok(())
}

/// What SIGINT does, if that is to call Python's handler directly.
fn pythons_action() -> Option<libc::sigaction> {
    // SAFETY: all zeros are the default action, and the call only writes the current one over that.
    let action = unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGINT, ptr::null(), &mut action);
        action
    };
    let is_pythons = match PYTHONS.load(SeqCst) {
        0 => ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction),
        known => action.sa_sigaction == known,
    };
    // Python sets neither flag, and handlers that pass a signal on set one.
    (is_pythons && action.sa_flags & (libc::SA_SIGINFO | libc::SA_NODEFER) == 0).then_some(action)
}

fn address() -> usize {
    (on_signal as *const ()).expose_provenance()
}

extern "C" fn on_signal(number: c_int) {
    if RAISES.load(SeqCst) {
        alongside_xla::interrupt();
    }
    let pythons = ptr::with_exposed_provenance::<()>(PYTHONS.load(SeqCst));
    // SAFETY: before it installed this handler, `install` stored the address of one without
    // `SA_SIGINFO`, which therefore has this signature.
    let pythons = unsafe { mem::transmute::<*const (), extern "C" fn(c_int)>(pythons) };
    pythons(number);
}
