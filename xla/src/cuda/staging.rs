//! Copies between a GPU and this process, on XLA's stream.
//!
//! They use ordinary memory, which the driver stages itself. Allocating or freeing pinned memory may
//! wait for the GPUs, and one of those may be in a collective that waits for this thread.

use std::mem::ManuallyDrop;
use std::ptr;

use alongside::{Buffer, Result};

use super::driver::{Address, Driver, Opaque};
use crate::data::{Data, Payload, check_fit};
use crate::frame::Span;

/// A stream whose context is current on this thread.
pub(super) struct Stream<'a> {
    driver: &'a Driver,
    raw: Opaque,
}

impl<'a> Stream<'a> {
    /// # Safety
    ///
    /// `raw` must be a stream of this driver's that outlives the result.
    pub(super) unsafe fn enter(driver: &'a Driver, raw: Opaque) -> Result<Self> {
        let mut context = ptr::null_mut();
        // SAFETY: the stream is alive, and so its context is too.
        unsafe {
            driver.check("cuStreamGetCtx", (driver.stream_context)(raw, &mut context))?;
            driver.check("cuCtxPushCurrent", (driver.push_context)(context))?;
        }
        Ok(Self { driver, raw })
    }

    /// Waits for all earlier work on the stream, and gives the buffers' contents.
    ///
    /// # Safety
    ///
    /// The buffers must be on the stream's GPU.
    pub(super) unsafe fn download(&self, buffers: &[Span]) -> Result<Payload> {
        let room = |buffer: &Span| {
            let mut room = Buffer::default();
            room.resize(buffer.len).map(|()| room)
        };
        let rooms = buffers.iter().map(room).collect::<Result<Vec<_>, _>>()?;
        // A copy to ordinary memory blocks, so it is made only once it has nothing to wait behind.
        self.synchronize()?;
        let filled = self.copy(rooms, buffers, |room, buffer| {
            // SAFETY: both ends have the buffer's length, and `copy` keeps the room in its place.
            let status = unsafe {
                (self.driver.to_host)(
                    room.as_mut_ptr().cast(),
                    address(buffer),
                    buffer.len,
                    self.raw,
                )
            };
            self.driver.check("cuMemcpyDtoHAsync", status)
        })?;
        Ok(filled.into_iter().map(|room| Data::Shared(room.freeze())).collect())
    }

    /// Fills the buffers, and waits.
    ///
    /// # Safety
    ///
    /// The buffers must be on the stream's GPU, and this call's to write.
    pub(super) unsafe fn upload(&self, results: Payload, buffers: &[Span]) -> Result<()> {
        check_fit(&results, buffers)?;
        if buffers.is_empty() {
            return Ok(());
        }
        let send = |result: &mut Data, buffer: &Span| {
            // SAFETY: both ends have the buffer's length, and `copy` keeps the result in its place.
            let status = unsafe {
                (self.driver.to_device)(
                    address(buffer),
                    result.as_ptr().cast(),
                    buffer.len,
                    self.raw,
                )
            };
            self.driver.check("cuMemcpyHtoDAsync", status)
        };
        self.copy(results.into_vec(), buffers, send).map(drop)
    }

    /// Has `queue` start a copy between each of `ours` and its buffer, and waits for all.
    fn copy<T>(
        &self,
        ours: Vec<T>,
        buffers: &[Span],
        queue: impl Fn(&mut T, &Span) -> Result<()>,
    ) -> Result<Vec<T>> {
        let mut ours = ManuallyDrop::new(ours);
        let queued = (ours.iter_mut().zip(buffers))
            .filter(|(_, buffer)| buffer.len > 0)
            .try_for_each(|(own, buffer)| queue(own, buffer));
        // Even after a failure, earlier copies may be using the memory. If the wait fails too, they
        // may use it at any time, so it is never freed.
        self.synchronize()?;
        let ours = ManuallyDrop::into_inner(ours);
        queued.map(|()| ours)
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        self.driver.check("cuStreamSynchronize", unsafe { (self.driver.synchronize)(self.raw) })
    }
}

impl Drop for Stream<'_> {
    fn drop(&mut self) {
        // SAFETY: `enter` pushed a context on this thread, which a `Stream` cannot leave.
        unsafe { (self.driver.pop_context)(&mut ptr::null_mut()) };
    }
}

fn address(buffer: &Span) -> Address {
    buffer.start.addr() as Address
}
