//! Large tensors that both ends of a connection read in place.
//!
//! Each end fills blocks of its own heap, and sends a block's place instead of its bytes. The other
//! end counts each block back in the heap's header once it has dropped it. A block is used again
//! when its owner has dropped it too.
//!
//! The peer can change these bytes at any moment. That can harm only its own data, because all that
//! stays here is the elements of number tensors, which are only ever copied or hashed. The decoder
//! copies anything else out before it looks at it.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, MutexGuard, Weak};
use std::{fmt, slice};

use alongside_arrays::{DType, copy};
use alongside_protocol::sync::{Mutex, fork_count};
use bytes::Bytes;
use memmap2::{Advice, MmapRaw, UncheckedAdvice};

use crate::Side;

/// A block is a run of units, and is named by its first.
const UNIT_BYTES: usize = 256 << 10;
const UNITS: usize = 1024;

/// An idle heap keeps the pages of this many units, since filling new pages is slow.
const KEPT_UNITS: usize = 256;
const LARGEST_PAGE_BYTES: usize = 64 << 10;

/// A `u32` for each unit, and then one that the reader sets once it has mapped the heap.
const HEADER_BYTES: usize = 8192;
pub(super) const HEAP_BYTES: usize = HEADER_BYTES + UNITS * UNIT_BYTES;

/// The heap that this end fills. Clones are the same heap.
#[derive(Clone, Debug)]
pub struct SharedHeap {
    region: Region,
    blocks: Arc<Mutex<Blocks>>,
}

/// A block of a [`SharedHeap`] that is being filled.
#[derive(Debug)]
pub struct SharedBuffer {
    region: Region,
    first: usize,
    capacity: usize,
    len: usize,
    _in_use: Arc<()>,
}

/// The heap that the other end fills.
#[derive(Debug)]
pub(crate) struct PeerHeap {
    region: Region,
    side: Side,
}

#[derive(Clone, Debug)]
struct Region {
    memory: Arc<MmapRaw>,
    start: usize,
}

#[derive(Default)]
struct Blocks {
    /// By their first units.
    taken: BTreeMap<usize, Block>,
    /// How many units, from the first, have their pages.
    populated: usize,
}

struct Block {
    units: usize,
    in_use: Weak<()>,
    /// What its count in the header is once the peer has dropped it as often as it was sent.
    expected: u32,
}

/// One of the peer's blocks, which is counted back when this is dropped.
struct Received {
    region: Region,
    first: usize,
    len: usize,
    /// On a controller, how often it had forked. A child may read the block for as long as it lives.
    fork_count: Option<u32>,
}

impl SharedHeap {
    /// A smaller tensor is not worth a block.
    pub const SMALLEST_BYTES: usize = 1 << 20;

    pub(super) fn new(memory: Arc<MmapRaw>, start: usize) -> Self {
        Self { region: Region { memory, start }, blocks: Arc::default() }
    }

    /// Room for a tensor's bytes, if they are worth sharing and the peer will read them in place.
    pub fn allocate(&self, dtype: DType, size_bytes: usize) -> Option<SharedBuffer> {
        let region = &self.region;
        if size_bytes < Self::SMALLEST_BYTES
            || !dtype.takes_any_bytes()
            || !region.is_mapped_by_reader()
        {
            return None;
        }
        let units = size_bytes.div_ceil(UNIT_BYTES);
        let Blocks { taken, populated } = &mut *self.blocks_in_use();
        let ends = taken.iter().map(|(first, block)| first + block.units);
        let mut gaps = [0].into_iter().chain(ends).zip(taken.keys().copied().chain([UNITS]));
        let (first, _) = gaps.find(|(start, end)| end - start >= units)?;

        if let Some(more @ 1..) = (first + units).checked_sub(*populated) {
            // A page that cannot be had is an error here, and would be `SIGBUS` later.
            let (offset, length) = (region.offset(*populated), more * UNIT_BYTES);
            region.memory.advise_range(Advice::PopulateWrite, offset, length).ok()?;
            *populated += more;
        }
        let (_in_use, expected) = (Arc::new(()), region.count(first).load(Acquire));
        taken.insert(first, Block { units, in_use: Arc::downgrade(&_in_use), expected });
        Some(SharedBuffer { region: region.clone(), first, capacity: size_bytes, len: 0, _in_use })
    }

    /// Gives the system the pages beyond the last block that is in use.
    pub(crate) fn trim(&self) {
        let Blocks { taken, populated } = &mut *self.blocks_in_use();
        let end = taken.last_key_value().map_or(0, |(first, block)| first + block.units);
        let kept = end.max(KEPT_UNITS);
        if let Some(unused @ 1..) = populated.checked_sub(kept) {
            // The system clears whole pages, which may be larger than a block's alignment.
            let skipped = self.region.unit(kept).align_offset(LARGEST_PAGE_BYTES);
            let (memory, offset) = (&self.region.memory, self.region.offset(kept) + skipped);
            let length = unused * UNIT_BYTES - LARGEST_PAGE_BYTES;
            // SAFETY: no block lies in these pages, so nothing refers to the bytes that this clears.
            _ = unsafe { memory.unchecked_advise_range(UncheckedAdvice::Remove, offset, length) };
            *populated = kept;
        }
    }

    /// If `bytes` begin one of its blocks, gives the block's name, which must then be sent.
    pub(crate) fn lend(&self, bytes: &[u8]) -> Option<usize> {
        let offset = bytes.as_ptr().addr().checked_sub(self.region.unit(0).addr())?;
        let first = offset.is_multiple_of(UNIT_BYTES).then_some(offset / UNIT_BYTES)?;
        let mut blocks = self.blocks.lock();
        let block = blocks.taken.get_mut(&first)?;
        block.expected = block.expected.wrapping_add(1);
        Some(first)
    }

    fn blocks_in_use(&self) -> MutexGuard<'_, Blocks> {
        let mut blocks = self.blocks.lock();
        blocks.taken.retain(|first, block| {
            block.in_use.strong_count() > 0
                || self.region.count(*first).load(Acquire) != block.expected
        });
        blocks
    }
}

impl SharedBuffer {
    /// Appends as much of `bytes` as there is room for.
    pub fn append(&mut self, bytes: &[u8]) {
        let count = bytes.len().min(self.capacity - self.len);
        let next = self.region.unit(self.first).wrapping_add(self.len);
        // SAFETY: these bytes lie in the block, which is mapped, and which nothing else in this
        // process refers to. They are only written, so it does not matter what the peer does.
        copy::fill(unsafe { slice::from_raw_parts_mut(next.cast(), count) }, &bytes[..count]);
        self.len += count;
    }

    /// Makes the contents immutable and shareable, without copying them.
    pub fn freeze(self) -> Bytes {
        Bytes::from_owner(self)
    }
}

impl PeerHeap {
    pub(super) fn new(memory: Arc<MmapRaw>, start: usize, side: Side) -> Self {
        let region = Region { memory, start };
        region.count(UNITS).store(1, Release);
        Self { region, side }
    }

    /// The bytes that the peer has named, if they lie within its heap.
    pub(crate) fn receive(&self, first: usize, len: usize) -> Option<Bytes> {
        let room = UNITS.checked_sub(first)? * UNIT_BYTES;
        let fork_count = (self.side == Side::Controller).then(fork_count);
        let received = || Received { region: self.region.clone(), first, len, fork_count };
        (1..=room).contains(&len).then(received).map(Bytes::from_owner)
    }
}

impl Region {
    fn is_mapped_by_reader(&self) -> bool {
        self.count(UNITS).load(Acquire) != 0
    }

    /// How often the reader has dropped a block that began at this unit.
    fn count(&self, unit: usize) -> &AtomicU32 {
        let place = self.memory.as_mut_ptr().wrapping_add(self.start).cast::<u32>();
        // SAFETY: a heap starts at a multiple of 4096 within the mapping, which lives as long as
        // `self` and cannot shrink. The header has room for these, and they are used only as atomics.
        unsafe { AtomicU32::from_ptr(place.wrapping_add(unit.min(UNITS))) }
    }

    fn offset(&self, unit: usize) -> usize {
        self.start + HEADER_BYTES + unit * UNIT_BYTES
    }

    fn unit(&self, unit: usize) -> *mut u8 {
        self.memory.as_mut_ptr().wrapping_add(self.offset(unit))
    }
}

impl AsRef<[u8]> for SharedBuffer {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the block stays mapped and is not used again while `self` lives. The module's
        // comment says why no decision depends on bytes that the peer could change.
        unsafe { slice::from_raw_parts(self.region.unit(self.first), self.len) }
    }
}

impl AsRef<[u8]> for Received {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: `receive` has checked that these lie within the mapping, which `self` keeps. The
        // module's comment says why no decision depends on bytes that the peer could change.
        unsafe { slice::from_raw_parts(self.region.unit(self.first), self.len) }
    }
}

impl Drop for Received {
    fn drop(&mut self) {
        if self.fork_count.is_none_or(|count| count == fork_count()) {
            self.region.count(self.first).fetch_add(1, Release);
        }
    }
}

impl fmt::Debug for Blocks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Blocks").field("taken", &self.taken.len()).finish_non_exhaustive()
    }
}
