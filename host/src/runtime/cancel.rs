//! Asking a call to stop.

use alongside_protocol::{ErrorKind, Fault};
use tokio::sync::SetOnce;

/// Set once, and seen by a call on each of its devices.
///
/// Every call has one. Unlike `tokio_util`'s token, it needs no allocation, and no lock to be read.
#[derive(Debug, Default)]
pub(crate) struct CancelToken(SetOnce<()>);

impl CancelToken {
    pub(crate) fn cancel(&self) {
        _ = self.0.set(());
    }

    /// Fails if the call has been cancelled.
    pub(crate) fn check(&self) -> Result<(), Fault> {
        if self.0.initialized() { Err(Self::fault()) } else { Ok(()) }
    }

    /// Runs `work` to its end, or until the call is cancelled.
    pub(crate) async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T, Fault> {
        tokio::select! {
            biased;
            value = work => Ok(value),
            () = self.0.wait() => Err(Self::fault()),
        }
    }

    pub(crate) fn fault() -> Fault {
        Fault::new(ErrorKind::Cancelled, "the call was cancelled")
    }
}
