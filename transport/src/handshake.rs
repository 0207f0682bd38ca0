//! How a connection begins.
//!
//! Each side sends its [`Greeting`], from which both work out the version to speak. In that version,
//! the controller sends a [`Hello`](alongside_protocol::Hello), and the host answers with an
//! [`Admission`](alongside_protocol::Admission).

use std::os::fd::AsFd;
use std::{fmt, io};

use alongside_protocol::{DecodeError, Version, decode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::frame::{self, Kind};
use crate::shared::SharedMemory;
use crate::{Bounds, ConnectionReader, Message, MessageEncoder, Side, Socket, WriteHalf};

const MAGIC: [u8; 8] = *b"ALONGSID";

/// The first byte of a TLS alert, and of a TLS handshake.
const TLS_RECORDS: [u8; 2] = [0x15, 0x16];

/// The versions of the protocol that one side speaks. Its bytes are the same in every version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Greeting {
    /// The oldest.
    pub oldest: u16,
    /// The newest.
    pub newest: u16,
}

/// Why two sides cannot talk. Trying again would not help.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each case's message says what it is")]
pub enum HandshakeError {
    #[error("the {peer} speaks TLS, but the {}'s address is not tls://", peer.other())]
    UnexpectedTls { peer: Side },
    #[error("the other side is not an Alongside {peer}")]
    OtherProtocol { peer: Side },
    #[error(
        "the {peer} speaks {theirs} of the protocol, but the {} speaks {ours}; upgrade the {}",
        peer.other(),
        if theirs.newest < ours.newest { *peer } else { peer.other() }
    )]
    NoSharedVersion { peer: Side, theirs: Greeting, ours: Greeting },
    #[error("the handshake is malformed: {0}")]
    Malformed(DecodeError),
}

impl From<HandshakeError> for io::Error {
    fn from(error: HandshakeError) -> Self {
        Self::new(io::ErrorKind::InvalidData, error)
    }
}

impl Greeting {
    /// What this build speaks.
    pub const OURS: Self = Self::up_to(Version::NEWEST);

    /// What this build speaks when it is held to `newest`.
    pub const fn up_to(newest: Version) -> Self {
        Self { oldest: Version::OLDEST.number(), newest: newest.number() }
    }

    /// The newest version that both speak.
    pub fn agree(self, other: Self) -> Option<Version> {
        let shared = self.oldest.max(other.oldest)..=self.newest.min(other.newest);
        Version::ALL.into_iter().rfind(|version| shared.contains(&version.number()))
    }

    /// Its bytes on the wire.
    pub fn to_bytes(self) -> Vec<u8> {
        [&MAGIC[..], &self.oldest.to_le_bytes(), &self.newest.to_le_bytes()].concat()
    }
}

impl fmt::Display for Greeting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { oldest, newest } if oldest == newest => write!(f, "version {newest}"),
            Self { oldest, newest } => write!(f, "versions {oldest} to {newest}"),
        }
    }
}

/// Exchanges greetings with `peer`, and gives the version to speak, which is at most `newest`.
pub async fn greet(
    reader: &mut ConnectionReader,
    writer: &mut WriteHalf,
    peer: Side,
    newest: Version,
) -> io::Result<Version> {
    let ours = Greeting::up_to(newest);
    writer.stream.write_all(&ours.to_bytes()).await?;
    writer.stream.flush().await?;
    // A byte at a time, so that another protocol is known by its first, however short its reply.
    for (nth, expected) in MAGIC.into_iter().enumerate() {
        let byte = reader.stream.read_u8().await?;
        if nth == 0 && TLS_RECORDS.contains(&byte) {
            return Err(HandshakeError::UnexpectedTls { peer }.into());
        }
        if byte != expected {
            return Err(HandshakeError::OtherProtocol { peer }.into());
        }
    }
    let theirs = Greeting {
        oldest: reader.stream.read_u16_le().await?,
        newest: reader.stream.read_u16_le().await?,
    };
    Ok(ours.agree(theirs).ok_or(HandshakeError::NoSharedVersion { peer, theirs, ours })?)
}

/// On a Unix socket, sends the controller memory to share, just before its `Welcome`. Where that
/// fails, the socket carries everything.
pub fn offer_memory(
    socket: &Socket,
    reader: &mut ConnectionReader,
    writer: &mut WriteHalf,
    version: Version,
) {
    if socket.is_unix()
        && let Ok((memory, file)) = SharedMemory::create(version)
        && socket.send_file(&frame::header(Kind::Heartbeat, 0), file.as_fd()).is_ok()
    {
        share(memory, reader, writer);
    }
}

/// Takes the memory that a host [offers](offer_memory), if its answer to the `Hello` brings any.
pub async fn accept_memory(
    socket: &Socket,
    reader: &mut ConnectionReader,
    writer: &mut WriteHalf,
) -> io::Result<()> {
    if socket.is_unix()
        && let Some(file) = socket.peek_file().await?
        && let Ok(memory) = SharedMemory::open(file)
    {
        share(memory, reader, writer);
    }
    Ok(())
}

fn share(memory: SharedMemory, reader: &mut ConnectionReader, writer: &mut WriteHalf) {
    (reader.decoder.ring, writer.ring) = (Some(memory.reader), Some(memory.writer));
    (reader.decoder.heap, writer.heap) = memory.heaps.unzip();
}

/// Sends one message of the handshake.
pub async fn send(
    writer: &mut WriteHalf,
    message: &(impl Message + Sync),
    version: Version,
) -> io::Result<()> {
    let (encoder, mut frames) = (MessageEncoder { version, bounds: Bounds::WELCOME }, Vec::new());
    encoder.encode(message).map_err(io::Error::other)?.frame_into(&mut frames);
    writer.stream.write_all(&frames).await?;
    writer.stream.flush().await
}

/// Receives one message of the handshake.
pub async fn receive<M: Message>(reader: &mut ConnectionReader, version: Version) -> io::Result<M> {
    // The bound on its size is small enough to bound its items too.
    Ok(decode(reader.next().await?, version, u64::MAX).map_err(HandshakeError::Malformed)?)
}
