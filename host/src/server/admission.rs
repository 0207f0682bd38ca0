//! From a new connection to an admitted controller.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use alongside_protocol::sync::Mutex;
use alongside_protocol::{Admission, ErrorKind, Fault, Hello, Token, Version, Welcome};
use alongside_transport::{
    Address, Bounds, ConnectionReader, Lease, Side, Socket, WriteHalf, handshake, split,
};
use tokio::sync::OwnedSemaphorePermit;
use tokio_rustls::rustls;

use super::{Certificate, MAX_CONTROLLERS, ServerConfig, ServerState, connection, misconfigured};

/// Which controllers are admitted, and on what terms.
pub(super) struct AdmissionPolicy {
    identity: u128,
    token: Option<Token>,
    certificate: Option<Certificate>,
    lease: Lease,
    newest: Version,
    last_warning: Mutex<Option<Instant>>,
}

/// A connection that has not been admitted. It may be dropped at any point, which is a refusal too.
pub(super) struct Handshake {
    peer: String,
    shared: Arc<ServerState>,
    refusal: Option<io::Error>,
}

pub(super) struct Admitted {
    pub(super) socket: Socket,
    pub(super) reader: ConnectionReader,
    pub(super) writer: WriteHalf,
    pub(super) version: Version,
    pub(super) lease: Lease,
    pub(super) permit: OwnedSemaphorePermit,
}

impl AdmissionPolicy {
    pub(super) fn new(config: &ServerConfig, lease: Lease) -> Result<Self, Fault> {
        match (matches!(config.listen, Some(Address::Tcp { tls: true, .. })), &config.certificate) {
            (true, None) => {
                return Err(misconfigured("a tls:// address needs --tls-cert and --tls-key"));
            }
            (false, Some(_)) => {
                return Err(misconfigured("a certificate is of use only with a tls:// address"));
            }
            _ => {}
        }
        // The hasher's keys are random, which is all that an identity needs. It is no secret.
        let [high, low] = [0, 1].map(|half| u128::from(RandomState::new().hash_one(half)));
        let ServerConfig { token, certificate, .. } = config.clone();
        Ok(Self {
            identity: high << 64 | low,
            token,
            certificate,
            lease,
            newest: config.max_protocol_version,
            last_warning: Mutex::new(None),
        })
    }

    fn check(&self, hello: &Hello) -> Result<Lease, Fault> {
        let denied = |why: &str| Err(Fault::new(ErrorKind::Denied, why));
        match (&self.token, &hello.token) {
            (Some(_), None) => return denied("the host needs a token, and none was given"),
            (Some(ours), Some(theirs)) if ours != theirs => return denied("the token is wrong"),
            _ => {}
        }
        let asked = hello.lease.map(Lease::new).transpose()?;
        Ok(asked.map_or(self.lease, |asked| asked.max(self.lease)))
    }
}

async fn admit(socket: Socket, shared: &ServerState) -> io::Result<Admitted> {
    let ServerState { host, policy, controller_permits, .. } = shared;
    let (mut reader, mut writer) = match &policy.certificate {
        Some(Certificate(tls)) => split(tls.accept(socket.stream()).await.map_err(explain)?),
        None => split(socket.stream()),
    };
    let version =
        handshake::greet(&mut reader, &mut writer, Side::Controller, policy.newest).await?;
    let hello = handshake::receive(&mut reader, version).await?;
    let decision = policy.check(&hello).and_then(|lease| {
        shared.spare.keep()?;
        let full = || {
            Fault::new(
                ErrorKind::Limit,
                format!("the host has its limit of {MAX_CONTROLLERS} controllers"),
            )
        };
        Ok((lease, controller_permits.clone().try_acquire_owned().map_err(|_| full())?))
    });
    // A host that is stopping takes every permit. To say that it is full would be false, and final,
    // where a controller that is hung up on waits for the host's successor.
    if *shared.stopping.borrow() {
        return Err(io::Error::other(connection::STOPPING));
    }
    let welcome = |(lease, _): &(Lease, _)| Welcome {
        host: policy.identity,
        devices: host.gpus(),
        limits: host.limits(),
        lease: lease.length(),
    };
    let admission: Admission = decision.as_ref().map(welcome).map_err(Fault::clone);
    if admission.is_ok() {
        handshake::offer_memory(&socket, &mut reader, &mut writer, version);
    }
    handshake::send(&mut writer, &admission, version).await?;
    let (lease, permit) = decision.map_err(io::Error::other)?;
    reader.trust(Bounds::to_host(&host.limits()), Some(lease));
    Ok(Admitted { socket, reader, writer, version, lease, permit })
}

/// A TLS handshake's error, in an operator's words.
fn explain(error: io::Error) -> io::Error {
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidMessage(_)) => {
            io::Error::new(error.kind(), "the other side does not speak TLS")
        }
        _ => error,
    }
}

impl Handshake {
    pub(super) fn new(peer: String, shared: Arc<ServerState>) -> Self {
        let unheard = "it showed no token in time, or made way for newer connections";
        Self { peer, shared, refusal: Some(io::Error::new(io::ErrorKind::TimedOut, unheard)) }
    }

    /// Has the controller served, if it gets in.
    pub(super) async fn run(mut self, socket: Socket) {
        let serve = |admitted| connection::serve(admitted, self.peer.clone(), self.shared.clone());
        let admitted = admit(socket, &self.shared).await;
        self.refusal = admitted.map(|admitted| tokio::spawn(serve(admitted))).err();
    }
}

/// Counts a refusal, and warns of one a second at most, so that unknown peers cannot fill the log.
impl Drop for Handshake {
    fn drop(&mut self) {
        let Self { peer, shared, refusal: Some(refusal) } = &*self else { return };
        shared.metrics.refused.inc();
        let mut last = shared.policy.last_warning.lock();
        // A probe that connects and leaves is no cause for concern.
        let left = matches!(
            refusal.kind(),
            io::ErrorKind::UnexpectedEof
                | io::ErrorKind::ConnectionReset
                | io::ErrorKind::BrokenPipe
        );
        let error = refusal.to_string();
        if left || last.is_some_and(|at| at.elapsed() < Duration::from_secs(1)) {
            tracing::debug!(peer, error, "refused a connection");
        } else {
            *last = Some(Instant::now());
            tracing::warn!(peer, error, "refused a connection");
        }
    }
}
