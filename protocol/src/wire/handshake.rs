//! How a connection begins: each side's [`Greeting`], the controller's [`Hello`], the host's [`Welcome`].

use std::os::fd::AsFd;
use std::time::Duration;
use std::{fmt, io};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::frame::{self, Kind};
use super::ring::Rings;
use super::{Bounds, Inbox, Order, Outgoing, Socket, Token, Writer};
use crate::{Fault, Gpu, Limits, decode};

const MAGIC: [u8; 8] = *b"ALONGSID";

/// Room for a [`Welcome`] from a host with the most devices.
pub const WELCOME_BOUNDS: Bounds = Bounds { body_bytes: 1 << 20, total_bytes: 1 << 20 };

/// The versions of the protocol that one side speaks. Its bytes are the same in every version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Greeting {
    /// The oldest.
    pub oldest: u16,
    /// The newest.
    pub newest: u16,
}

/// What a controller asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hello {
    /// Its token, if it has one.
    pub token: Option<Token>,
    /// A lease to have if it is longer than the host's own.
    pub lease: Option<Duration>,
}

/// What a host tells a controller that it admits. To any other it sends a [`Fault`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Welcome {
    /// Tells this host's process from every other, whatever address it was reached by.
    pub host: u128,
    /// Each of its devices, with the GPU that it is beside.
    pub devices: Vec<Option<Gpu>>,
    /// What it will hold.
    pub limits: Limits,
    /// The lease that both sides now keep.
    pub lease: Duration,
}

/// A host's answer to a [`Hello`].
pub type Admission = Result<Welcome, Fault>;

impl Greeting {
    /// What this build speaks.
    pub const OURS: Self = Self { oldest: 1, newest: 1 };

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

/// Exchanges greetings. `us` and `them` name the two sides, for the error if they share no version.
pub async fn greet(
    inbox: &mut Inbox,
    writer: &mut Writer,
    [us, them]: [&str; 2],
) -> io::Result<()> {
    let invalid = |message: String| Err(io::Error::new(io::ErrorKind::InvalidData, message));
    writer.stream.write_all(&Greeting::OURS.to_bytes()).await?;
    writer.stream.flush().await?;
    // A byte at a time, so that another protocol is known by its first, however short its reply.
    for (nth, expected) in MAGIC.into_iter().enumerate() {
        match (nth, inbox.reader.read_u8().await?) {
            (_, byte) if byte == expected => {}
            (0, 0x15 | 0x16) => {
                return invalid(format!(
                    "the {them} speaks TLS, but the {us}'s address is not tls://"
                ));
            }
            _ => return invalid(format!("the other side is not an Alongside {them}")),
        }
    }
    let ours = Greeting::OURS;
    let theirs = Greeting {
        oldest: inbox.reader.read_u16_le().await?,
        newest: inbox.reader.read_u16_le().await?,
    };
    if theirs.oldest.max(ours.oldest) > theirs.newest.min(ours.newest) {
        return invalid(format!(
            "the {them} speaks {theirs} of the protocol, but the {us} speaks {ours}; upgrade the older"
        ));
    }
    Ok(())
}

/// On a Unix socket, sends the controller memory to share, just before its [`Welcome`]. Where that
/// fails, the socket carries everything.
pub fn offer_memory(socket: &Socket, inbox: &mut Inbox, writer: &mut Writer) {
    if socket.is_unix()
        && let Ok((rings, file)) = Rings::create()
        && socket.send_file(&frame::header(Kind::Heartbeat, 0), file.as_fd()).is_ok()
    {
        share(rings, inbox, writer);
    }
}

/// Takes the memory that a host [offers](offer_memory), if its answer to the [`Hello`] brings any.
pub async fn accept_memory(
    socket: &Socket,
    inbox: &mut Inbox,
    writer: &mut Writer,
) -> io::Result<()> {
    if socket.is_unix()
        && let Some(file) = socket.peek_file().await?
        && let Ok(rings) = Rings::open(file)
    {
        share(rings, inbox, writer);
    }
    Ok(())
}

fn share(rings: Rings, inbox: &mut Inbox, writer: &mut Writer) {
    (inbox.decoder.ring, writer.ring) = (Some(rings.reader), Some(rings.writer));
}

/// Sends one message of the handshake.
pub async fn send(writer: &mut Writer, message: &(impl Serialize + Sync)) -> io::Result<()> {
    let mut frames = Vec::new();
    Outgoing::new(message, Order::default(), &WELCOME_BOUNDS)
        .map_err(io::Error::other)?
        .frame_into(&mut frames);
    writer.stream.write_all(&frames).await?;
    writer.stream.flush().await
}

/// Receives one message of the handshake.
pub async fn receive<M: DeserializeOwned>(inbox: &mut Inbox) -> io::Result<M> {
    let malformed = |why| {
        io::Error::new(io::ErrorKind::InvalidData, format!("the handshake is malformed: {why}"))
    };
    decode(inbox.next().await?, None).map_err(malformed)
}
