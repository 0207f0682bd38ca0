//! Bounding the connections whose peers are not known yet.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

/// How long a peer has to say who it is.
const TIMEOUT: Duration = Duration::from_secs(5);

const MAX_PENDING: usize = 256;

/// When it is full, the one that has waited longest makes way, so idle connections lock nobody out.
#[derive(Default)]
pub(super) struct PendingHandshakes(VecDeque<AbortHandle>);

impl PendingHandshakes {
    /// Runs one handshake, for a short time at most.
    pub(super) fn spawn(&mut self, handshake: impl Future<Output = ()> + Send + 'static) {
        self.0.retain(|task| !task.is_finished());
        if self.0.len() == MAX_PENDING {
            self.evict();
        }
        self.0.push_back(tokio::spawn(timeout(TIMEOUT, handshake)).abort_handle());
    }

    /// Passes a new connection on. If there is none, most likely for want of descriptors, frees one.
    pub(super) async fn check<T>(&mut self, accepted: io::Result<T>) -> Option<T> {
        if let Err(error) = &accepted {
            tracing::debug!(%error, "cannot accept a connection");
            // Linux fails even if nobody is waiting, so the newest is left to finish its handshake.
            self.0.retain(|task| !task.is_finished());
            if self.0.len() > 1 {
                self.evict();
            }
            sleep(Duration::from_millis(10)).await;
        }
        accepted.ok()
    }

    fn evict(&mut self) {
        if let Some(oldest) = self.0.pop_front() {
            oldest.abort();
        }
    }
}
