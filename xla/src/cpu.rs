//! The handler for buffers in this process's memory.

use std::ffi::c_void;
use std::ptr;

use alongside::Result;

use crate::call::{self, Progress};
use crate::data::{Data, check_fit};
use crate::frame::{self, Frame, Span, contained, items};
use crate::idle_thread::IdleThread;

/// The handler for XLA's `cpu` platform.
///
/// # Safety
///
/// Only XLA may call it, as that platform's handler for the stage `execute`.
pub unsafe extern "C" fn cpu_handler(frame: *mut c_void) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe { frame::answer(frame, execute) }
}

fn execute(frame: &mut Frame) -> Result<()> {
    let (operands, results) = frame.buffers()?;
    // SAFETY: the operands are in this process's memory, and ready.
    let operands =
        operands.iter().map(|span| Data::copy_of(unsafe { items(span.start, span.len) }));
    match call::start(frame.site()?, operands.collect::<Result<_>>()?, || frame.run())? {
        // SAFETY: the handler has not returned.
        Progress::Done(payload) => unsafe { write(&payload, &results) },
        // To wait here would hold one of XLA's threads, which the other devices may need to get here.
        Progress::Waiting(pending) => {
            let (thread, promise) = (IdleThread::reserve()?, frame.defer()?);
            thread.run(move || {
                // SAFETY: the promise has not been settled.
                promise.settle(contained(|| unsafe { write(&pending.wait()?, &results) }));
            });
            Ok(())
        }
    }
}

/// # Safety
///
/// `buffers` must be the results of a call that XLA is still waiting for.
unsafe fn write(results: &[Data], buffers: &[Span]) -> Result<()> {
    check_fit(results, buffers)?;
    for (result, buffer) in results.iter().zip(buffers).filter(|(_, span)| span.len > 0) {
        // SAFETY: the buffer is this call's alone, and as long as the result, which is not XLA's.
        unsafe { ptr::copy_nonoverlapping(result.as_ptr(), buffer.start, buffer.len) };
    }
    Ok(())
}
