//! Large copies, shared among a few threads.
//!
//! One core cannot keep the memory busy. The threads are started for each copy, which costs little
//! beside it and leaves a forked child no pool to wait for.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

/// The least that is worth a thread.
const SHARE_BYTES: usize = 2 << 20;

/// Below this size a copy is not shared.
pub(crate) const SMALLEST_BYTES: usize = 2 * SHARE_BYTES;

/// As [`Vec::extend_from_slice`].
pub(crate) fn append(block: &mut Vec<u8>, bytes: &[u8]) {
    append_on((bytes.len() / SHARE_BYTES).clamp(1, most_threads()), block, bytes);
}

fn most_threads() -> usize {
    // Not a lock, which a forked child might find held for ever.
    static KNOWN: AtomicUsize = AtomicUsize::new(0);
    if KNOWN.load(Relaxed) == 0 {
        KNOWN.store(thread::available_parallelism().map_or(1, |cores| cores.get().min(4)), Relaxed);
    }
    KNOWN.load(Relaxed)
}

#[expect(unsafe_code, reason = "zeroing the room first would cost as much as the copy")]
fn append_on(threads: usize, block: &mut Vec<u8>, bytes: &[u8]) {
    block.reserve(bytes.len());
    let size = bytes.len().div_ceil(threads).max(1);
    let room = &mut block.spare_capacity_mut()[..bytes.len()];
    let shares = Mutex::new(room.chunks_mut(size).zip(bytes.chunks(size)));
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
    // SAFETY: every share has been taken, and the scope has waited for each to be written.
    unsafe { block.set_len(block.len() + bytes.len()) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_threads_append_every_byte_in_its_place() {
        for (threads, length) in (1..=4).flat_map(|it| [0, 1, 5, 255].map(|length| (it, length))) {
            let mut block = vec![0];
            append_on(threads, &mut block, &Vec::from_iter(1..=length));
            assert_eq!(block, Vec::from_iter(0..=length));
        }
    }
}
