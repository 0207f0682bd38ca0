//! Reading and writing a connection, for as long as its lease holds.

use std::time::Duration;
use std::{fmt, io};

use bytes::Buf;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::time::timeout;

use super::frame::{self, Kind};
use super::outbox::Batch;
use super::{Bounds, Decoder, Outbox};
use crate::{Encoded, decode};

/// A connection of any kind.
pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Socket for T {}

/// The sending half of a connection.
pub type Writer = WriteHalf<Box<dyn Socket>>;

/// How long either side may be silent before the other gives it up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lease(Duration);

impl Lease {
    /// The shortest lease.
    pub const MIN: Duration = Duration::from_millis(100);
    /// The longest lease.
    pub const MAX: Duration = Duration::from_secs(7 * 24 * 3600);

    /// A lease of this length, or why there cannot be one.
    pub fn new(length: Duration) -> Result<Self, String> {
        match (Self::MIN..=Self::MAX).contains(&length) {
            true => Ok(Self(length)),
            false => Err(format!("a lease must be from 100 ms to 7 days, not {length:?}")),
        }
    }

    /// Its length.
    pub fn length(self) -> Duration {
        self.0
    }

    fn heartbeat_interval(self) -> Duration {
        (self.0 / 10).min(Duration::from_secs(1))
    }

    /// Runs one step of I/O. A pause can begin just before a heartbeat is due, and end just after,
    /// so one that is shorter than the lease is heard as a silence up to two beats longer.
    async fn bound<T>(
        self,
        what: &str,
        step: impl Future<Output = io::Result<T>>,
    ) -> io::Result<T> {
        timeout(self.0 + 2 * self.heartbeat_interval(), step).await.unwrap_or_else(|_| {
            let message =
                format!("the other side {what} for longer than the lease of {:?}", self.0);
            Err(io::Error::new(io::ErrorKind::TimedOut, message))
        })
    }
}

/// The receiving half of a connection.
pub struct Inbox {
    pub(super) reader: ReadHalf<Box<dyn Socket>>,
    decoder: Decoder,
    buffer: Vec<u8>,
    /// Where the bytes that have not been decoded begin.
    start: usize,
    lease: Option<Lease>,
}

/// The halves of a new connection, whose peer is not trusted yet.
pub fn split(socket: impl Socket) -> (Inbox, Writer) {
    const STRANGER_BUFFER_BYTES: usize = 1024;
    let (reader, writer) = tokio::io::split(Box::new(socket) as Box<dyn Socket>);
    let buffer = Vec::with_capacity(STRANGER_BUFFER_BYTES);
    (
        Inbox { reader, decoder: Decoder::new(Bounds::STRANGER), buffer, start: 0, lease: None },
        writer,
    )
}

impl Inbox {
    /// Lets the peer send larger messages, and holds it to a lease.
    pub fn trust(&mut self, bounds: Bounds, lease: Option<Lease>) {
        const BUFFER_BYTES: usize = 256 << 10;
        self.decoder.set_bounds(bounds);
        self.buffer.reserve(BUFFER_BYTES);
        self.lease = lease;
    }

    /// The next message. Dropping the future loses nothing.
    pub async fn next(&mut self) -> io::Result<Encoded> {
        loop {
            let mut unread = &self.buffer[self.start..];
            let message = self.decoder.feed(&mut unread)?;
            self.start = self.buffer.len() - unread.len();
            if let Some(message) = message {
                return Ok(message);
            }
            self.buffer.clear();
            self.start = 0;
            let read = self.reader.read_buf(&mut self.buffer);
            let count = match self.lease {
                Some(lease) => lease.bound("was silent", read).await,
                None => read.await,
            };
            // TLS reports as an error what a plain socket reports as no bytes.
            let eof = io::ErrorKind::UnexpectedEof;
            if count.or_else(|error| if error.kind() == eof { Ok(0) } else { Err(error) })? == 0 {
                return Err(io::Error::new(eof, "the other side closed the connection"));
            }
        }
    }

    /// Discards what arrives until the peer closes. A TCP socket that is closed any sooner is reset
    /// by the next byte to reach it, and then loses what it had not yet delivered.
    pub async fn discard_rest(mut self) {
        _ = tokio::io::copy(&mut self.reader, &mut tokio::io::sink()).await;
    }
}

/// Decodes a message that has arrived. It must be called on a multi-threaded runtime, whose other
/// tasks then carry on while a large one is checked.
pub fn open<M: DeserializeOwned>(encoded: Encoded) -> io::Result<M> {
    const QUICK_BYTES: usize = 1 << 20;
    let decoded = match encoded.size_bytes() {
        ..QUICK_BYTES => decode(encoded, None),
        _ => tokio::task::block_in_place(|| decode(encoded, None)),
    };
    decoded.map_err(|why| {
        io::Error::new(io::ErrorKind::InvalidData, format!("a message is malformed: {why}"))
    })
}

/// Writes all that is put in `outbox`, and a heartbeat whenever there is nothing, until it is
/// closed and empty. `count` is told the size of each write.
pub async fn send_all(
    outbox: &Outbox,
    mut writer: Writer,
    lease: Lease,
    count: impl Fn(usize),
) -> io::Result<()> {
    let mut batch = Batch::default();
    loop {
        let open = outbox.next(&mut batch);
        if batch.frames.is_empty() {
            if !open {
                return lease.bound("read nothing", writer.shutdown()).await;
            }
            if timeout(lease.heartbeat_interval(), outbox.changed.notified()).await.is_ok() {
                continue;
            }
            frame::append(&mut batch.frames, Kind::Heartbeat, &[]);
        }
        let mut unwritten = Buf::chain(&batch.frames[..], std::mem::take(&mut batch.tail));
        while unwritten.has_remaining() {
            match lease.bound("read nothing", writer.write_buf(&mut unwritten)).await? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                written => count(written),
            }
        }
        lease.bound("read nothing", writer.flush()).await?;
    }
}

impl fmt::Debug for Inbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inbox").field("lease", &self.lease).finish_non_exhaustive()
    }
}
