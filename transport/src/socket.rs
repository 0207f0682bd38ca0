//! Sockets that any thread can try without waiting.
//!
//! Tokio's own are watched by its reactor for as long as they live, so every message would wake the
//! reactor's thread, even when another thread is about to read it. These are watched only while a task
//! is waiting for them.

use std::future::poll_fn;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, io};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, Shutdown, sockopt,
};
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};

use crate::spin;

/// What a Unix socket is asked to hold. With the default, its writer sleeps for most of a transfer.
const UNIX_BUFFER_BYTES: usize = 1 << 20;

const SEND_FLAGS: SendFlags = SendFlags::DONTWAIT.union(SendFlags::NOSIGNAL);

const ROOM_FOR_A_FILE: [MaybeUninit<u8>; rustix::cmsg_space!(ScmRights(1))] =
    [MaybeUninit::uninit(); _];

/// A stream of bytes of any kind.
pub trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> ByteStream for T {}

/// A connected socket. Clones are the same socket, which closes with the last.
#[derive(Clone)]
pub struct Socket(Arc<dyn AsFd + Send + Sync>);

/// A socket's bytes. One task at a time may wait for it, beside any polls that [need no waking](spin::no_wake_context).
struct SocketStream {
    // Dropped first, while its descriptor is still open.
    watch: Option<AsyncFd<RawFd>>,
    socket: Socket,
}

impl Socket {
    /// Takes over a Unix or TCP socket.
    pub fn new(socket: impl AsFd + Send + Sync + 'static) -> Self {
        let socket = Self(Arc::new(socket));
        // Both only save time, so it does no harm if they fail.
        _ = match socket.is_unix() {
            true => sockopt::set_socket_send_buffer_size(&socket.0, UNIX_BUFFER_BYTES),
            false => sockopt::set_tcp_nodelay(&socket.0, true),
        };
        socket
    }

    /// Its bytes. There must be only one of these.
    pub fn stream(&self) -> impl ByteStream + use<> {
        SocketStream { watch: None, socket: self.clone() }
    }

    /// Ends the connection both ways, which also wakes a thread that waits to read.
    pub fn hang_up(&self) {
        _ = net::shutdown(self.0.as_fd(), Shutdown::Both);
    }

    pub(crate) fn is_unix(&self) -> bool {
        net::getsockname(&self.0).is_ok_and(|name| name.address_family() == AddressFamily::UNIX)
    }

    /// Sends a file with a few bytes, which a Unix socket takes all or none of. It does not wait.
    pub(crate) fn send_file(&self, bytes: &[u8], file: BorrowedFd<'_>) -> io::Result<()> {
        let (files, mut space) = ([file], ROOM_FOR_A_FILE);
        let mut beside = SendAncillaryBuffer::new(&mut space);
        beside.push(SendAncillaryMessage::ScmRights(&files));
        net::sendmsg(&self.0, &[io::IoSlice::new(bytes)], &mut beside, SEND_FLAGS)?;
        Ok(())
    }

    /// Waits for the next byte, leaves it unread, and gives the file that came with it, if any did.
    /// Nothing else may be waiting for the socket.
    pub(crate) async fn peek_file(&self) -> io::Result<Option<OwnedFd>> {
        let peek = |socket: BorrowedFd<'_>| {
            let mut space = ROOM_FOR_A_FILE;
            let mut beside = RecvAncillaryBuffer::new(&mut space);
            let flags = RecvFlags::PEEK | RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
            net::recvmsg(socket, &mut [io::IoSliceMut::new(&mut [0])], &mut beside, flags)?;
            Ok(beside.drain().find_map(|message| match message {
                RecvAncillaryMessage::ScmRights(mut files) => files.next(),
                _ => None,
            }))
        };
        let mut stream = SocketStream { watch: None, socket: self.clone() };
        poll_fn(|context| stream.poll_io(context, Interest::READABLE, peek)).await
    }

    /// Blocks until there may be something to read, or for `patience`.
    pub(crate) fn wait(&self, patience: Option<Duration>) -> io::Result<()> {
        let patience = patience.and_then(|time| Timespec::try_from(time).ok());
        match poll(
            &mut [PollFd::from_borrowed_fd(self.0.as_fd(), PollFlags::IN)],
            patience.as_ref(),
        ) {
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

impl SocketStream {
    fn poll_io<T>(
        &mut self,
        context: &mut Context<'_>,
        interest: Interest,
        mut attempt: impl FnMut(BorrowedFd<'_>) -> Result<T, Errno>,
    ) -> Poll<io::Result<T>> {
        let (descriptor, no_wake) = (self.socket.0.as_fd(), spin::is_no_wake(context));
        loop {
            match attempt(descriptor) {
                Err(Errno::AGAIN) if no_wake => return Poll::Pending,
                Err(Errno::AGAIN) => {}
                Err(Errno::INTR) => continue,
                outcome => {
                    self.watch.take_if(|_| !no_wake);
                    return Poll::Ready(outcome.map_err(Into::into));
                }
            }
            let watch = match &mut self.watch {
                Some(watch) => watch,
                // SAFETY: `self.socket` keeps the descriptor open, and is dropped after the watch.
                none => none.insert(unsafe { AsyncFd::register(descriptor.as_raw_fd()) }?),
            };
            match interest.is_readable() {
                true => ready!(watch.poll_read_ready(context))?.clear_ready(),
                false => ready!(watch.poll_write_ready(context))?.clear_ready(),
            }
        }
    }
}

impl AsyncRead for SocketStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        // SAFETY: the room is only handed to the kernel, which leaves no byte uninitialized that was not.
        let room = unsafe { buffer.unfilled_mut() };
        let count = ready!(self.poll_io(context, Interest::READABLE, |socket| {
            net::recv(socket, &mut *room, RecvFlags::DONTWAIT).map(|((filled, _), _)| filled.len())
        }))?;
        // SAFETY: the kernel has written that many bytes.
        unsafe { buffer.assume_init(count) };
        buffer.advance(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for SocketStream {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[io::IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_io(context, Interest::WRITABLE, |socket| {
            net::sendmsg(socket, slices, &mut SendAncillaryBuffer::default(), SEND_FLAGS)
        })
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(net::shutdown(self.socket.0.as_fd(), Shutdown::Write).map_err(Into::into))
    }
}

impl fmt::Debug for Socket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Socket").field(&self.0.as_fd()).finish()
    }
}
