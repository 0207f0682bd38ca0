//! Sockets that a forked child closes. If it kept them, a host could not tell that their owner had
//! died until its lease ran out.

use std::io;
use std::os::fd::AsRawFd;
use std::pin::Pin;
use std::sync::Once;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// Each open socket's descriptor plus one, or 0. It is a fixed table because the child can take no
/// lock. Sockets that find no room in it are inherited.
static OPEN: [AtomicI32; 8192] = [const { AtomicI32::new(0) }; 8192];

pub(super) struct NotInherited<S> {
    // Dropped first, so that the table never lists a descriptor that has been closed.
    _listed: Listed,
    socket: S,
}

struct Listed(Option<&'static AtomicI32>);

impl<S: AsRawFd> NotInherited<S> {
    pub(super) fn new(socket: S) -> Self {
        static REGISTERED: Once = Once::new();
        // SAFETY: the handler uses only atomics and `close`, which are safe between fork and exec.
        REGISTERED.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(close_all)) });
        let entry = socket.as_raw_fd() + 1;
        let slot = OPEN.iter().find(|slot| slot.compare_exchange(0, entry, SeqCst, SeqCst).is_ok());
        Self { _listed: Listed(slot), socket }
    }
}

extern "C" fn close_all() {
    for slot in OPEN.iter().filter(|slot| slot.load(SeqCst) != 0) {
        // SAFETY: the socket belongs to a task of the parent's threads, which the child does not
        // have, so nothing in the child will use or close this descriptor again.
        unsafe { libc::close(slot.swap(0, SeqCst) - 1) };
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.0.inspect(|slot| slot.store(0, SeqCst));
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for NotInherited<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for NotInherited<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
