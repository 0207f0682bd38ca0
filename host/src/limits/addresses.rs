//! Whether the system may refuse this process an allocation, and how large a one it would grant.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, ptr};

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use rustix::process::{Resource, getrlimit};

/// Whether `ulimit -d` or strict overcommitting applied when a host last started.
static STRICT: AtomicBool = AtomicBool::new(false);

/// Looks at the limits that are too slow to look at for each call.
pub(crate) fn refresh() {
    let strict = fs::read("/proc/sys/vm/overcommit_memory").is_ok_and(|mode| mode == b"2\n");
    STRICT.store(strict || getrlimit(Resource::Data).current.is_some(), Relaxed);
}

/// Whether the process runs under `ulimit -v`.
pub(crate) fn are_limited() -> bool {
    getrlimit(Resource::As).current.is_some()
}

/// Nearly as much as could be allocated now, if that is less than `wanted`.
pub(crate) fn room_if_less(wanted: usize) -> Option<usize> {
    let mut bytes = wanted;
    if STRICT.load(Relaxed) || are_limited() {
        while bytes > 0 && !can_map(bytes) {
            bytes = bytes / 4 * 3;
        }
    }
    (bytes < wanted).then_some(bytes)
}

fn can_map(bytes: usize) -> bool {
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the kernel chooses the place, and nothing uses the mapping before it is removed.
    unsafe {
        mmap_anonymous(ptr::null_mut(), bytes, access, MapFlags::PRIVATE | MapFlags::NORESERVE)
            .and_then(|start| munmap(start, bytes))
            .is_ok()
    }
}
