//! The handler for buffers in a GPU's memory.

mod driver;
mod staging;
#[cfg(test)]
mod tests;

use std::ffi::c_void;

use alongside::Result;

use self::driver::Driver;
use self::staging::Stream;
use crate::call::{self, Progress};
use crate::frame::{self, Frame};

/// The handler for XLA's `CUDA` platform. Its first call loads NVIDIA's driver.
///
/// # Safety
///
/// Only XLA may call it, as that platform's handler for the stage `execute`.
pub unsafe extern "C" fn cuda_handler(frame: *mut c_void) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe { frame::answer(frame, |frame| execute(Driver::nvidia()?, frame)) }
}

fn execute(driver: &Driver, frame: &Frame) -> Result<()> {
    let (operands, results) = frame.buffers()?;
    // SAFETY: the stream is XLA's, which keeps it while the handler runs.
    let stream = unsafe { Stream::enter(driver, frame.stream()?) }?;
    // SAFETY: the buffers are on the stream's GPU, and XLA keeps them while the handler runs.
    let operands = unsafe { stream.download(&operands) }?;
    let payload = match call::start(frame.site()?, operands, || frame.run())? {
        Progress::Done(payload) => payload,
        // Each GPU has a thread of its own, and all of them make their calls in one order.
        Progress::Waiting(pending) => pending.wait()?,
    };
    // SAFETY: as for the operands.
    unsafe { stream.upload(payload, &results) }
}
