//! Large copies, shared among a few threads.
//!
//! One core cannot keep the memory busy. The threads are started for each copy, which costs little
//! beside it and leaves a forked child no pool to wait for.

use std::mem::MaybeUninit;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

/// The least that is worth a thread.
const SHARE_BYTES: usize = 2 << 20;

/// What a thread takes at a time.
const PIECE_BYTES: usize = 512 << 10;

/// Below this size a copy is not shared.
pub(crate) const SMALLEST_BYTES: usize = 2 * SHARE_BYTES;

/// As [`Vec::extend_from_slice`].
#[expect(unsafe_code, reason = "zeroing the room first would cost as much as the copy")]
pub(crate) fn append(block: &mut Vec<u8>, bytes: &[u8]) {
    block.reserve(bytes.len());
    fill(&mut block.spare_capacity_mut()[..bytes.len()], bytes);
    // SAFETY: `fill` has written that many bytes after the last.
    unsafe { block.set_len(block.len() + bytes.len()) };
}

/// Writes all of `room`, which is as long as `bytes`.
pub fn fill(room: &mut [MaybeUninit<u8>], bytes: &[u8]) {
    match bytes.len() {
        SMALLEST_BYTES.. => fill_on((bytes.len() / SHARE_BYTES).min(most_threads()), room, bytes),
        _ => _ = room.write_copy_of_slice(bytes),
    }
}

fn most_threads() -> usize {
    // Not a lock, which a forked child might find held for ever.
    static KNOWN: AtomicUsize = AtomicUsize::new(0);
    if KNOWN.load(Relaxed) == 0 {
        KNOWN.store(thread::available_parallelism().map_or(1, |cores| cores.get().min(4)), Relaxed);
    }
    KNOWN.load(Relaxed)
}

fn fill_on(threads: usize, room: &mut [MaybeUninit<u8>], bytes: &[u8]) {
    // Small pieces, so that a thread which starts late is not waited for.
    let shares = Mutex::new(room.chunks_mut(PIECE_BYTES).zip(bytes.chunks(PIECE_BYTES)));
    let next = || shares.lock().expect("taking a share cannot panic").next();
    let work = || {
        while let Some((to, from)) = next() {
            to.write_copy_of_slice(from);
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads {
            // The share of a thread that cannot start goes to another.
            _ = thread::Builder::new().name("alongside-copy".into()).spawn_scoped(scope, work);
        }
        work();
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_is_appended_in_its_place() {
        for length in [0, 5, SMALLEST_BYTES - 1, SMALLEST_BYTES, 2 * SMALLEST_BYTES + 3] {
            let expected: Vec<u8> = (0..251).cycle().take(length + 1).collect();
            let mut block = vec![0];
            append(&mut block, &expected[1..]);
            assert!(block == expected, "{length}");
        }
    }
}
