//! How long a connection lasts without a sign of life.

use std::io;
use std::time::Duration;

use alongside_protocol::{ErrorKind, Fault};

/// How long either side may be silent before the other gives it up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lease(Duration);

/// A length that no lease can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a lease must be from 100 ms to 7 days, not {0:?}")]
pub struct InvalidLease(pub Duration);

impl From<InvalidLease> for Fault {
    fn from(error: InvalidLease) -> Self {
        Self::new(ErrorKind::InvalidArgument, error.to_string())
    }
}

impl Lease {
    /// The shortest lease.
    pub const MIN: Duration = Duration::from_millis(100);
    /// The longest lease.
    pub const MAX: Duration = Duration::from_secs(7 * 24 * 3600);

    /// A lease of this length, or why there cannot be one.
    pub fn new(length: Duration) -> Result<Self, InvalidLease> {
        match (Self::MIN..=Self::MAX).contains(&length) {
            true => Ok(Self(length)),
            false => Err(InvalidLease(length)),
        }
    }

    /// Its length.
    pub fn length(self) -> Duration {
        self.0
    }

    pub(crate) fn heartbeat_interval(self) -> Duration {
        (self.0 / 10).min(Duration::from_secs(1))
    }

    /// The longest silence. A pause can begin just before a heartbeat is due, and end just after, so
    /// one that is shorter than the lease is heard as a silence up to two beats longer.
    pub(crate) fn patience(self) -> Duration {
        self.0 + 2 * self.heartbeat_interval()
    }

    /// The error for a peer that did `what` for longer than that.
    pub(crate) fn expired(self, what: &str) -> io::Error {
        let message = format!("the other side {what} for longer than the lease of {:?}", self.0);
        io::Error::new(io::ErrorKind::TimedOut, message)
    }
}
