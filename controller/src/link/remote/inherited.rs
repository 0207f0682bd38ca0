//! Sockets that a forked child closes. If it kept them, a host could not tell that their owner had
//! died until its lease ran out.

use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::Once;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use crate::process::Process;

/// Each open socket's descriptor plus one, or 0. It is a fixed table because the child can take no
/// lock. Sockets that find no room in it are inherited.
static OPEN: [AtomicI32; 8192] = [const { AtomicI32::new(0) }; 8192];

pub(super) struct NotInherited<S> {
    socket: ManuallyDrop<S>,
    slot: Option<&'static AtomicI32>,
    process: Process,
}

impl<S: AsRawFd> NotInherited<S> {
    pub(super) fn new(socket: S) -> Self {
        static REGISTERED: Once = Once::new();
        // SAFETY: the handler uses only atomics and `close`, which are safe between fork and exec.
        REGISTERED.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(close_all)) });
        let entry = socket.as_raw_fd() + 1;
        let slot = OPEN.iter().find(|slot| slot.compare_exchange(0, entry, SeqCst, SeqCst).is_ok());
        Self { socket: ManuallyDrop::new(socket), slot, process: Process::current() }
    }
}

extern "C" fn close_all() {
    for slot in OPEN.iter().filter(|slot| slot.load(SeqCst) != 0) {
        // SAFETY: a cluster uses no connection in a child, and dropping one there closes nothing.
        unsafe { libc::close(slot.swap(0, SeqCst) - 1) };
    }
}

impl<S> Drop for NotInherited<S> {
    fn drop(&mut self) {
        // In a child, the slot and the descriptor's number may belong to others by now.
        if self.process.is_current() {
            // First, so that the table never lists a descriptor that has been closed.
            self.slot.inspect(|slot| slot.store(0, SeqCst));
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.socket) };
        }
    }
}

impl<S: AsFd> AsFd for NotInherited<S> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
