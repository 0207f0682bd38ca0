//! From a new connection to an admitted controller.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::time::{Duration, Instant};

use alongside_protocol::wire::handshake::{self, Admission, Hello, Welcome};
use alongside_protocol::wire::{self, Address, Bounds, Inbox, Lease, Socket, Token, Writer};
use alongside_protocol::{ErrorKind, Fault};
use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;

use super::{Certificate, MAX_CONTROLLERS, ServerConfig, Shared, misconfigured};

/// What a controller must get past.
pub(super) struct Door {
    identity: u128,
    token: Option<Token>,
    certificate: Option<Certificate>,
    lease: Lease,
    last_warning: Mutex<Option<Instant>>,
}

pub(super) struct Admitted {
    pub(super) inbox: Inbox,
    pub(super) writer: Writer,
    pub(super) lease: Lease,
    pub(super) seat: OwnedSemaphorePermit,
}

impl Door {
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
        let asked = hello.lease.map(Lease::new).transpose().map_err(misconfigured)?;
        Ok(asked.map_or(self.lease, |asked| asked.max(self.lease)))
    }
}

pub(super) async fn admit(socket: Box<dyn Socket>, shared: &Shared) -> io::Result<Admitted> {
    let Shared { host, door, seats, .. } = shared;
    let (mut inbox, mut writer) = match &door.certificate {
        Some(Certificate(tls)) => wire::split(tls.accept(socket).await?),
        None => wire::split(socket),
    };
    handshake::greet(&mut inbox, &mut writer, ["host", "controller"]).await?;
    let seated = door.check(&handshake::receive(&mut inbox).await?).and_then(|lease| {
        let full = || {
            Fault::new(
                ErrorKind::Limit,
                format!("the host has its limit of {MAX_CONTROLLERS} controllers"),
            )
        };
        Ok((lease, seats.clone().try_acquire_owned().map_err(|_| full())?))
    });
    let welcome = |(lease, _): &(Lease, _)| Welcome {
        host: door.identity,
        devices: host.gpus(),
        limits: host.limits(),
        lease: lease.length(),
    };
    let admission: Admission = seated.as_ref().map(welcome).map_err(Fault::clone);
    handshake::send(&mut writer, &admission).await?;
    let (lease, seat) = seated.map_err(io::Error::other)?;
    inbox.trust(Bounds::to_host(&host.limits()), Some(lease));
    Ok(Admitted { inbox, writer, lease, seat })
}

/// Counts a refusal, and warns of one a second at most, so that strangers cannot fill the log.
pub(super) fn log_refusal(shared: &Shared, peer: &str, error: &io::Error) {
    shared.metrics.refused.inc();
    let mut last = shared.door.last_warning.lock();
    // A probe that connects and leaves is no cause for concern.
    let left = matches!(
        error.kind(),
        io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset | io::ErrorKind::BrokenPipe
    );
    if left || last.is_some_and(|at| at.elapsed() < Duration::from_secs(1)) {
        tracing::debug!(peer, error = ?error.to_string(), "refused a connection");
    } else {
        *last = Some(Instant::now());
        tracing::warn!(peer, error = ?error.to_string(), "refused a connection");
    }
}
