//! Reading a connection, for as long as its lease holds.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};
use std::{fmt, io};

use alongside_protocol::{DecodeError, Encoded, Version, decode};
use bytes::BufMut;
use tokio::io::{AsyncReadExt, ReadHalf};

use crate::unread::START_BYTES;
use crate::{Bounds, ByteStream, FrameDecoder, Lease, Message, Socket, Unread, WriteHalf, spin};

const UNTRUSTED_BUFFER_BYTES: usize = 1024;

/// Most of a large message is read straight into its place, so this need hold only small ones.
const BUFFER_BYTES: usize = 16 << 10;

/// The receiving half of a connection.
pub struct ConnectionReader {
    pub(crate) stream: ReadHalf<Box<dyn ByteStream>>,
    pub(crate) decoder: FrameDecoder,
    buffer: Vec<u8>,
    /// Where the bytes that have not been decoded begin.
    start: usize,
    lease: Option<Lease>,
    last_heard: Instant,
}

/// The halves of a new connection, whose peer is not trusted yet.
pub fn split(stream: impl ByteStream) -> (ConnectionReader, WriteHalf) {
    let (incoming, stream) = tokio::io::split(Box::new(stream) as Box<dyn ByteStream>);
    let reader = ConnectionReader {
        stream: incoming,
        decoder: FrameDecoder::new(Bounds::UNTRUSTED),
        buffer: Vec::with_capacity(UNTRUSTED_BUFFER_BYTES),
        start: 0,
        lease: None,
        last_heard: Instant::now(),
    };
    (reader, WriteHalf { stream, ring: None, heap: None })
}

impl ConnectionReader {
    /// Lets the peer send larger messages, and holds it to a lease.
    pub fn trust(&mut self, bounds: Bounds, lease: Option<Lease>) {
        self.decoder.set_bounds(bounds);
        self.buffer.reserve(BUFFER_BYTES);
        self.lease = lease;
    }

    /// The next message, however long it takes. Dropping the future loses nothing.
    pub async fn next(&mut self) -> io::Result<Encoded> {
        loop {
            if let Some(message) = poll_fn(|context| self.poll_step(context)).await? {
                return Ok(message);
            }
        }
    }

    /// The next message, if one read that does not wait is enough for it.
    pub fn try_next(&mut self) -> io::Result<Option<Encoded>> {
        self.try_step().unwrap_or(Ok(None))
    }

    /// Blocks until the next message has come from `socket`, or the lease has run out. With `soon`, it
    /// is worth spinning for.
    pub fn wait_next(&mut self, socket: &Socket, mut soon: bool) -> io::Result<Encoded> {
        loop {
            let step = self.try_step().or_else(|| {
                soon.then(|| spin::briefly(Duration::MAX, || self.try_step())).flatten()
            });
            match step.transpose()? {
                Some(Some(message)) => return Ok(message),
                Some(None) => soon = self.decoder.is_amid_message(),
                None => socket.wait(self.patience()?)?,
            }
        }
    }

    /// Whether bytes have been read that belong to later messages.
    pub fn has_more(&self) -> bool {
        self.start < self.buffer.len()
    }

    /// Discards what arrives until the peer closes. A TCP socket that is closed any sooner is reset
    /// by the next byte to reach it, and then loses what it had not yet delivered.
    pub fn discard_rest(mut self, socket: &Socket) {
        loop {
            self.buffer.clear();
            match poll_read(&mut self.stream, &mut self.buffer, &mut spin::no_wake_context()) {
                Poll::Ready(Ok(_)) => {}
                Poll::Pending if socket.wait(None).is_ok() => {}
                _ => return,
            }
        }
    }

    /// How much longer the peer may be silent.
    fn patience(&self) -> io::Result<Option<Duration>> {
        let left = |lease: Lease| {
            let left = lease.patience().checked_sub(self.last_heard.elapsed());
            left.ok_or_else(|| lease.expired("was silent"))
        };
        self.lease.map(left).transpose()
    }

    fn try_step(&mut self) -> Option<io::Result<Option<Encoded>>> {
        match self.poll_step(&mut spin::no_wake_context()) {
            Poll::Ready(step) => Some(step),
            Poll::Pending => None,
        }
    }

    /// Reads once at most, and gives a message if one is whole then.
    fn poll_step(&mut self, context: &mut Context<'_>) -> Poll<io::Result<Option<Encoded>>> {
        if let Some(message) = self.take_read()? {
            return Poll::Ready(Ok(Some(message)));
        }
        self.buffer.clear();
        self.start = 0;
        let stream = &mut self.stream;
        match self.decoder.fill_chunk(|mut room| poll_read(stream, &mut room, context)) {
            Some(read) => ready!(read)?,
            None => ready!(poll_read(stream, &mut self.buffer, context))?,
        }
        self.last_heard = Instant::now();
        Poll::Ready(self.take_read())
    }

    /// The next message, if all of it has been read already.
    pub fn take_read(&mut self) -> io::Result<Option<Encoded>> {
        let mut unread = &self.buffer[self.start..];
        let message = self.decoder.feed(&mut unread)?;
        self.start = self.buffer.len() - unread.len();
        Ok(message)
    }
}

/// Reads at least a byte.
fn poll_read(
    stream: &mut ReadHalf<Box<dyn ByteStream>>,
    room: &mut impl BufMut,
    context: &mut Context<'_>,
) -> Poll<io::Result<()>> {
    // TLS reports as an error what a plain socket reports as no bytes.
    let eof = io::ErrorKind::UnexpectedEof;
    Poll::Ready(match ready!(pin!(stream.read_buf(room)).poll(context)) {
        Ok(1..) => Ok(()),
        Err(error) if error.kind() != eof => Err(error),
        _ => Err(io::Error::new(eof, "the other side closed the connection")),
    })
}

/// Decodes a message that has arrived, unless its lists have more than `max_items` together. If
/// there is no memory for it, the error may hold an [`Unread`].
pub fn decode_message<M: Message>(
    encoded: Encoded,
    version: Version,
    max_items: u64,
) -> io::Result<M> {
    let mut start = [0; START_BYTES];
    let known = encoded.body.len().min(START_BYTES);
    start[..known].copy_from_slice(&encoded.body[..known]);
    decode(encoded, version, max_items).map_err(|why| match why {
        DecodeError::OutOfMemory(cause) => Unread::error(&start[..known], M::RECIPIENT, cause),
        why => io::Error::new(io::ErrorKind::InvalidData, format!("a message is malformed: {why}")),
    })
}

impl fmt::Debug for ConnectionReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConnectionReader").field("lease", &self.lease).finish_non_exhaustive()
    }
}
