//! Asking a call to stop.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use alongside_protocol::{ErrorKind, Fault};
use tokio::sync::Notify;

/// Set once, and seen by the call on each of its devices.
#[derive(Debug, Default)]
pub(crate) struct Cancel {
    requested: AtomicBool,
    notify: Notify,
}

impl Cancel {
    pub(crate) fn request(&self) {
        self.requested.store(true, SeqCst);
        self.notify.notify_waiters();
    }

    /// Fails if the call has been cancelled.
    pub(crate) fn check(&self) -> Result<(), Fault> {
        if self.requested.load(SeqCst) { Err(Self::fault()) } else { Ok(()) }
    }

    /// Runs `work` to its end, or until the call is cancelled.
    pub(crate) async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T, Fault> {
        let cancelled = async {
            // Made before the check, so that a request between the two is not missed.
            let notified = self.notify.notified();
            if self.check().is_ok() {
                notified.await;
            }
        };
        tokio::select! {
            biased;
            value = work => Ok(value),
            () = cancelled => Err(Self::fault()),
        }
    }

    pub(crate) fn fault() -> Fault {
        Fault::new(ErrorKind::Cancelled, "the call was cancelled")
    }
}
