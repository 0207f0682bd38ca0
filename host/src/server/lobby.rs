//! Bounding the connections whose peers are not known yet.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

/// How long a stranger has to say who it is.
const PATIENCE: Duration = Duration::from_secs(5);

const MAX_STRANGERS: usize = 256;

/// When it is full, the one that has waited longest makes way, so idle connections lock nobody out.
#[derive(Default)]
pub(super) struct Lobby(VecDeque<AbortHandle>);

impl Lobby {
    /// Runs the dealings with one stranger, for a short time at most.
    pub(super) fn wait_on(&mut self, stranger: impl Future<Output = ()> + Send + 'static) {
        self.0.retain(|task| !task.is_finished());
        if self.0.len() == MAX_STRANGERS {
            self.evict();
        }
        self.0.push_back(tokio::spawn(timeout(PATIENCE, stranger)).abort_handle());
    }

    /// Passes a new connection on. If there is none, most likely for want of descriptors, frees one.
    pub(super) async fn check<T>(&mut self, accepted: io::Result<T>) -> Option<T> {
        if let Err(error) = &accepted {
            tracing::debug!(%error, "cannot accept a connection");
            self.evict();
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
