//! Large allocations, kept for reuse.
//!
//! The system allocator hands large blocks back to the kernel, and a copy into fresh pages takes
//! a page fault for each, which costs several times the copy itself.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};

use crate::{Error, Result};

/// Below this size the system allocator reuses memory by itself.
pub(crate) const SMALLEST_BYTES: usize = 128 << 10;

/// A block of over half of this is not kept, so a call's argument and its result fit together.
const LIMIT_BYTES: usize = 512 << 20;

static POOL: Mutex<Pool> = Mutex::new(Pool::new(LIMIT_BYTES));

/// An empty vector with room for at least `capacity` bytes.
pub(crate) fn allocate(capacity: usize) -> Result<Vec<u8>> {
    if capacity >= SMALLEST_BYTES
        && let Some(block) = lock().and_then(|mut pool| pool.take(capacity))
    {
        return Ok(block);
    }
    let mut block = Vec::new();
    block.try_reserve_exact(capacity).map_err(|_| Error::OutOfMemory { size_bytes: capacity })?;
    #[cfg(target_os = "linux")]
    prefer_huge_pages(&mut block);
    Ok(block)
}

/// Where the kernel agrees, a new block then takes one page fault in place of 512.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "the standard library has no way to advise the kernel")]
fn prefer_huge_pages(block: &mut Vec<u8>) {
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    let room = block.spare_capacity_mut();
    let before = room.as_ptr().addr().wrapping_neg() % HUGE_PAGE_BYTES;
    let pages = room.get_mut(before..).unwrap_or_default().as_chunks_mut::<HUGE_PAGE_BYTES>().0;
    if !pages.is_empty() {
        // SAFETY: the pages lie within the block, and this advice changes none of their contents.
        unsafe {
            libc::madvise(pages.as_mut_ptr().cast(), size_of_val(pages), libc::MADV_HUGEPAGE)
        };
    }
}

/// Keeps `block` for reuse if it is worth keeping, and frees it otherwise.
pub(crate) fn release(block: Vec<u8>) {
    if block.capacity() >= SMALLEST_BYTES {
        // Unmapping is slow, so it waits until the lock is released.
        let evicted = lock().map(|mut pool| pool.keep(block));
        drop(evicted);
    }
}

/// Never blocks: in a forked child, the lock may belong to a thread that does not exist.
fn lock() -> Option<MutexGuard<'static, Pool>> {
    (0..256).find_map(|_| POOL.try_lock().inspect_err(|_| std::hint::spin_loop()).ok())
}

struct Pool {
    /// Empty vectors, oldest first.
    blocks: VecDeque<Vec<u8>>,
    held_bytes: usize,
    limit_bytes: usize,
}

impl Pool {
    const fn new(limit_bytes: usize) -> Self {
        Self { blocks: VecDeque::new(), held_bytes: 0, limit_bytes }
    }

    /// Takes the newest block that fits without much waste, as it is the likeliest to be cached.
    fn take(&mut self, capacity: usize) -> Option<Vec<u8>> {
        let fitting = capacity..=capacity.saturating_add(capacity / 2);
        let index = self.blocks.iter().rposition(|block| fitting.contains(&block.capacity()))?;
        let block = self.blocks.remove(index)?;
        self.held_bytes -= block.capacity();
        Some(block)
    }

    /// Adds a block, and returns those for which there is no room.
    fn keep(&mut self, mut block: Vec<u8>) -> Vec<Vec<u8>> {
        if block.capacity() > self.limit_bytes / 2 {
            return vec![block];
        }
        block.clear();
        self.held_bytes += block.capacity();
        self.blocks.push_back(block);

        let mut evicted = Vec::new();
        while self.held_bytes > self.limit_bytes
            && let Some(oldest) = self.blocks.pop_front()
        {
            self.held_bytes -= oldest.capacity();
            evicted.push(oldest);
        }
        evicted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keep(pool: &mut Pool, size: usize) -> Vec<usize> {
        pool.keep(vec![7; size]).iter().map(Vec::capacity).collect()
    }

    #[test]
    fn a_block_comes_back_empty_and_only_for_a_similar_size() {
        let mut pool = Pool::new(120);
        keep(&mut pool, 60);
        assert_eq!(pool.take(61), None);
        assert_eq!(pool.take(20), None);
        let block = pool.take(50).unwrap();
        assert_eq!((block.len(), block.capacity(), pool.held_bytes), (0, 60, 0));
    }

    #[test]
    fn the_oldest_blocks_make_room() {
        let mut pool = Pool::new(100);
        for size in [30, 31, 32] {
            assert_eq!(keep(&mut pool, size), [0; 0]);
        }
        assert_eq!(keep(&mut pool, 50), [30, 31]);
        assert_eq!(pool.held_bytes, 82);
    }

    #[test]
    fn a_block_beyond_half_of_the_limit_is_not_kept_and_evicts_no_other() {
        let mut pool = Pool::new(100);
        keep(&mut pool, 30);
        assert_eq!(keep(&mut pool, 51), [51]);
        assert_eq!(pool.held_bytes, 30);
    }

    #[test]
    fn a_lock_that_is_never_released_blocks_nobody() {
        let _held = POOL.lock().unwrap();
        let block = allocate(SMALLEST_BYTES).unwrap();
        assert!(block.capacity() >= SMALLEST_BYTES);
        release(block);
    }
}
