//! Holding work back while its results would only pile up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tokio::sync::Notify;

/// Open, unless a controller is far behind with its reading. Clones are the same gate.
///
/// Each call on a host reads or sets it several times. That takes one atomic load here, where a
/// `tokio::sync::watch` channel would take a lock.
#[derive(Clone, Debug, Default)]
pub struct Gate(Arc<(AtomicBool, Notify)>);

impl Gate {
    /// Whether work may go ahead.
    pub fn is_open(&self) -> bool {
        !self.0.0.load(SeqCst)
    }

    /// Waits until it is open.
    pub async fn opened(&self) {
        while !self.is_open() {
            // Made before the second look, so that an opening between the two is not missed.
            let changed = self.0.1.notified();
            if !self.is_open() {
                changed.await;
            }
        }
    }

    /// Opens or shuts it.
    pub fn set_open(&self, open: bool) {
        if self.is_open() != open && self.0.0.swap(!open, SeqCst) && open {
            self.0.1.notify_waiters();
        }
    }
}
