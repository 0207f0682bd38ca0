//! Making one connection to a host.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use alongside_protocol::{Admission, ErrorKind, Fault, Hello, Token, Version, Welcome, printable};
use alongside_transport::{
    Address, Bounds, ConnectionReader, ConnectionWriter, Lease, MessageEncoder, Side, Socket,
    WriteHalf, handshake, split,
};
use tokio::net::{TcpStream, UnixStream};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::TlsConnector;

use super::inherited::NotInherited;
use super::receiver::Receiver;
use super::tls;
use crate::error::is_shortage;

/// How long one attempt gets, so that an address that swallows packets holds nobody for long.
const ATTEMPT: Duration = Duration::from_secs(5);

pub(super) struct Dialer {
    pub(super) address: Address,
    pub(super) token: Option<Token>,
    pub(super) lease: Option<Lease>,
    pub(super) tls: Option<TlsConnector>,
    /// The newest version of the protocol to offer.
    pub(super) newest: Version,
}

/// A connection to a host that has admitted this controller. It sends heartbeats until it is dropped.
pub(super) struct Connection {
    pub(super) welcome: Welcome,
    pub(super) encoder: MessageEncoder,
    pub(super) receiver: Arc<Receiver>,
    pub(super) writer: Arc<ConnectionWriter>,
    pub(super) sending: JoinHandle<io::Result<()>>,
}

enum Failure {
    /// The host may yet come up.
    Absent(io::Error),
    /// Trying again would not help.
    Final(Fault),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::PermissionDenied => {
                Self::Final(Fault::new(ErrorKind::Denied, error.to_string()))
            }
            io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput => {
                Self::Final(Fault::new(ErrorKind::HostLost, error.to_string()))
            }
            _ if is_shortage(&error) => {
                Self::Final(Fault::new(ErrorKind::Limit, format!("in this process: {error}")))
            }
            _ => Self::Absent(error),
        }
    }
}

impl Dialer {
    /// Tries at least once, and goes on for `patience` while the host seems to be starting.
    pub(super) async fn dial_until(&self, patience: Duration) -> Result<Connection, Fault> {
        let (started, mut pause) = (Instant::now(), Duration::from_millis(5));
        loop {
            let left = || patience.saturating_sub(started.elapsed());
            let allowed = if patience.is_zero() {
                ATTEMPT
            } else {
                left().clamp(Duration::from_secs(1), ATTEMPT)
            };
            let silent =
                || io::Error::new(io::ErrorKind::TimedOut, "the host does not answer").into();
            let fault = match timeout(allowed, self.dial()).await.unwrap_or_else(|_| Err(silent()))
            {
                Ok(connection) => return Ok(connection),
                Err(Failure::Absent(_)) if !left().is_zero() => {
                    sleep(pause.min(left())).await;
                    pause = (pause * 2).min(Duration::from_millis(250));
                    continue;
                }
                Err(Failure::Absent(error)) if patience.is_zero() => {
                    Fault::new(ErrorKind::HostLost, error.to_string())
                }
                Err(Failure::Absent(error)) => Fault::new(
                    ErrorKind::HostLost,
                    format!("{error}, after trying for {patience:?}"),
                ),
                Err(Failure::Final(fault)) => fault,
            };
            let message =
                format!("cannot connect to {}: {}", self.address, printable(&fault.message, 500));
            return Err(Fault::new(fault.kind, message));
        }
    }

    async fn dial(&self) -> Result<Connection, Failure> {
        let (socket, (mut reader, mut writer)) = self.socket().await?;
        let version = handshake::greet(&mut reader, &mut writer, Side::Host, self.newest).await?;
        let hello = Hello { token: self.token.clone(), lease: self.lease.map(Lease::length) };
        handshake::send(&mut writer, &hello, version).await?;
        handshake::accept_memory(&socket, &mut reader, &mut writer).await?;
        reader.trust(Bounds::WELCOME, None);
        let admission: Admission = handshake::receive(&mut reader, version).await?;
        let welcome = admission.map_err(Failure::Final)?;
        let lease = Lease::new(welcome.lease)
            .map_err(|why| Failure::Final(Fault::new(ErrorKind::HostLost, why.to_string())))?;
        reader.trust(Bounds::from_host(&welcome.limits, welcome.devices.len()), Some(lease));
        let encoder = MessageEncoder { version, bounds: Bounds::to_host(&welcome.limits) };
        let receiver = Receiver::new(socket, reader, version);
        let writer = Arc::new(ConnectionWriter::new(writer, drop));
        let running = writer.clone();
        let sending = tokio::spawn(async move { running.run(lease).await });
        Ok(Connection { welcome, encoder, receiver, writer, sending })
    }

    async fn socket(&self) -> io::Result<(Socket, (ConnectionReader, WriteHalf))> {
        let (socket, tls) = match &self.address {
            Address::Unix(path) => {
                let socket = UnixStream::connect(path).await?.into_std()?;
                (Socket::new(NotInherited::new(socket)), None)
            }
            Address::Tcp { host, port, tls } => {
                let socket = TcpStream::connect((host.as_str(), *port)).await?.into_std()?;
                let tls = self.tls.as_ref().filter(|_| *tls).map(|connector| (connector, host));
                (Socket::new(NotInherited::new(socket)), tls)
            }
        };
        let halves = match tls {
            Some((connector, host)) => split(tls::secure(connector, host, socket.stream()).await?),
            None => split(socket.stream()),
        };
        Ok((socket, halves))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.writer.close();
        self.sending.abort();
        self.receiver.hang_up();
    }
}
