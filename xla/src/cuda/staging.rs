//! Copies between a GPU and this process, on XLA's stream and through pinned memory.

use std::ptr;

use alongside::Result;

use super::driver::{Address, Driver, Opaque, PORTABLE};
use crate::data::{Data, Payload, check_fit};
use crate::frame::{Span, items};

const LEAST_BYTES: usize = 4096;

/// A block of pinned memory.
pub(super) struct Pinned(Span);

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
        let copy = |_, buffer: &Span, staged: *mut u8| {
            // SAFETY: both ends have the buffer's length.
            let status = unsafe {
                (self.driver.to_host)(staged.cast(), address(buffer), buffer.len, self.raw)
            };
            self.driver.check("cuMemcpyDtoHAsync", status)
        };
        self.staged(buffers, copy, |block| {
            // SAFETY: the copies have filled these places, and have ended.
            let each = places(block, buffers).map(|(buffer, at)| unsafe { items(at, buffer.len) });
            each.map(Data::copy_of).collect()
        })
    }

    /// Fills the buffers, and waits.
    ///
    /// # Safety
    ///
    /// The buffers must be on the stream's GPU, and this call's to write.
    pub(super) unsafe fn upload(&self, results: &[Data], buffers: &[Span]) -> Result<()> {
        check_fit(results, buffers)?;
        if buffers.is_empty() {
            return Ok(());
        }
        let copy = |nth: usize, buffer: &Span, staged: *mut u8| {
            // SAFETY: the result, its place in the block and the buffer all have the same length.
            let status = unsafe {
                ptr::copy_nonoverlapping(results[nth].as_ptr(), staged, buffer.len);
                (self.driver.to_device)(address(buffer), staged.cast(), buffer.len, self.raw)
            };
            self.driver.check("cuMemcpyHtoDAsync", status)
        };
        self.staged(buffers, copy, |_| Ok(()))
    }

    /// Queues a `copy` for each buffer and its place in one block, waits for all, and then calls `read`.
    fn staged<T>(
        &self,
        buffers: &[Span],
        copy: impl Fn(usize, &Span, *mut u8) -> Result<()>,
        read: impl FnOnce(&Pinned) -> Result<T>,
    ) -> Result<T> {
        let block = self.borrow(buffers.iter().map(|buffer| buffer.len).sum())?;
        let queued = places(&block, buffers)
            .enumerate()
            .filter(|(_, (buffer, _))| buffer.len > 0)
            .try_for_each(|(nth, (buffer, staged))| copy(nth, buffer, staged));
        // Even after a failure, earlier copies may be using the block. If the wait fails too, they
        // may use it at any time, so it is abandoned.
        // SAFETY: the stream is alive.
        self.driver.check("cuStreamSynchronize", unsafe { (self.driver.synchronize)(self.raw) })?;
        let outcome = queued.and_then(|()| read(&block));
        self.driver.spare.lock().push(block);
        outcome
    }

    fn borrow(&self, bytes: usize) -> Result<Pinned> {
        let mut spare = self.driver.spare.lock();
        let fitting = (0..spare.len()).filter(|nth| spare[*nth].0.len >= bytes);
        if let Some(nth) = fitting.min_by_key(|nth| spare[*nth].0.len) {
            return Ok(spare.swap_remove(nth));
        }
        drop(spare);
        // Doubling keeps all of the blocks that were outgrown smaller than the last.
        let len = bytes.checked_next_power_of_two().unwrap_or(bytes).max(LEAST_BYTES);
        let mut start = ptr::null_mut();
        // SAFETY: it writes one pointer, and a context is current.
        let status = unsafe { (self.driver.allocate)(&mut start, len, PORTABLE) };
        self.driver.check("cuMemHostAlloc", status)?;
        Ok(Pinned(Span { start: start.cast(), len }))
    }
}

impl Drop for Stream<'_> {
    fn drop(&mut self) {
        // SAFETY: `enter` pushed a context on this thread, which a `Stream` cannot leave.
        unsafe { (self.driver.pop_context)(&mut ptr::null_mut()) };
    }
}

/// Each buffer with its place in a block that has them end to end.
fn places<'a>(block: &Pinned, buffers: &'a [Span]) -> impl Iterator<Item = (&'a Span, *mut u8)> {
    buffers.iter().scan(block.0.start, |next, buffer| {
        let place = *next;
        *next = place.wrapping_add(buffer.len);
        Some((buffer, place))
    })
}

fn address(buffer: &Span) -> Address {
    buffer.start.addr() as Address
}
