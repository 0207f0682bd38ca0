//! Chunks of large messages, on their way through shared memory.
//!
//! Each direction has a ring of slots. The socket still carries a frame for each chunk, so it keeps
//! the order and does all of the waking. The peer can change this memory at any moment, so no
//! reference points into a slot, and a chunk is copied out before anything looks at it.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use bytes::BufMut;
use memmap2::MmapRaw;

use crate::spin;

pub(crate) const SLOT_BYTES: usize = 256 << 10;
const SLOTS: usize = 8;

/// Holds how many chunks the ring's reader has allowed so far.
const HEADER_BYTES: usize = 4096;
pub(super) const RING_BYTES: usize = HEADER_BYTES + SLOTS * SLOT_BYTES;

#[derive(Debug)]
pub(crate) struct RingReader(Ring);

#[derive(Debug)]
pub(crate) struct RingWriter(Ring);

#[derive(Debug)]
struct Ring {
    memory: Arc<MmapRaw>,
    start: usize,
    /// How many chunks this end has put in, or taken out.
    passed: u64,
}

impl RingWriter {
    pub(super) fn new(memory: Arc<MmapRaw>, start: usize) -> Self {
        Self(Ring { memory, start, passed: 0 })
    }

    /// Puts a chunk in the next slot, unless it does not fit or the reader is slow to allow it.
    pub(crate) fn put(&mut self, chunk: &[u8]) -> bool {
        let Self(ring) = self;
        // A peer that has allowed nothing has not mapped the rings, and is not worth a wait.
        if chunk.len() > SLOT_BYTES || ring.allowed().load(Acquire) == 0 {
            return false;
        }
        let free = || (ring.allowed().load(Acquire) > ring.passed).then_some(());
        if free().or_else(|| spin::briefly(Duration::MAX, free)).is_none() {
            return false;
        }
        // SAFETY: the chunk fits the slot, which is mapped and to which no reference points.
        unsafe { ptr::copy_nonoverlapping(chunk.as_ptr(), ring.slot(), chunk.len()) };
        ring.passed += 1;
        true
    }
}

impl RingReader {
    pub(super) fn new(memory: Arc<MmapRaw>, start: usize) -> Self {
        let reader = Self(Ring { memory, start, passed: 0 });
        reader.allow_more();
        reader
    }

    /// Fills `room` from the next slot, or as much of it as a slot holds.
    pub(crate) fn take(&mut self, mut room: impl BufMut) {
        let target = room.chunk_mut();
        let length = target.len().min(SLOT_BYTES);
        // SAFETY: that many bytes lie within both the slot and the room, which is private memory.
        // Whatever the peer writes meanwhile, the copy leaves each of them with one value.
        unsafe {
            ptr::copy_nonoverlapping(self.0.slot(), target.as_mut_ptr(), length);
            room.advance_mut(length);
        }
        self.0.passed += 1;
        self.allow_more();
    }

    fn allow_more(&self) {
        self.0.allowed().store(self.0.passed + SLOTS as u64, Release);
    }
}

impl Ring {
    fn allowed(&self) -> &AtomicU64 {
        // SAFETY: a ring starts at a multiple of 4096 within the mapping, which lives as long as
        // `self` and cannot shrink. This process uses these 8 bytes only as an atomic.
        unsafe { AtomicU64::from_ptr(self.at(0).cast()) }
    }

    /// Where the next chunk is.
    #[expect(clippy::cast_possible_truncation, reason = "the remainder is below `SLOTS`")]
    fn slot(&self) -> *mut u8 {
        self.at(HEADER_BYTES + (self.passed % SLOTS as u64) as usize * SLOT_BYTES)
    }

    fn at(&self, offset: usize) -> *mut u8 {
        self.memory.as_mut_ptr().wrapping_add(self.start + offset)
    }
}
