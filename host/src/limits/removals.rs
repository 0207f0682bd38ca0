//! Removals that are about to give their room back.
//!
//! Dropping an object does not wait for its destructor. So the controller's next call may find that
//! the object still holds its memory, although the program has let it go. A call that is refused
//! waits here, and tries again.
//!
//! A removal counts only if no call is queued ahead of it. Then only a destructor has to run, and
//! its time is limited.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use alongside_protocol::sync::Mutex;
use alongside_protocol::{ErrorKind, Fault};
use tokio::sync::Notify;

/// One controller's removals that are under way, on all of a host's devices.
pub(crate) struct PendingRemovals {
    patience: Duration,
    numbers: Mutex<Numbers>,
    ended: Notify,
}

#[derive(Default)]
struct Numbers {
    issued: u64,
    open: BTreeSet<u64>,
}

/// One removal, which is under way until this is dropped.
pub(crate) struct Removal {
    all: Arc<PendingRemovals>,
    number: u64,
}

impl PendingRemovals {
    /// For how long a waiting call takes in removals that begin after it. Another call may get the
    /// room that it was waiting for, and leave it its own. With no end to that, a program that keeps
    /// dropping objects might never learn of a refusal.
    pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

    pub(crate) fn new(patience: Duration) -> Arc<Self> {
        Arc::new(Self { patience, numbers: Mutex::default(), ended: Notify::new() })
    }

    pub(crate) fn begin(self: &Arc<Self>) -> Removal {
        let mut numbers = self.numbers.lock();
        numbers.issued += 1;
        let number = numbers.issued;
        numbers.open.insert(number);
        Removal { all: self.clone(), number }
    }

    /// Repeats an `attempt` that finds no room, as each removal that is under way ends.
    pub(crate) async fn retry<T>(
        &self,
        attempt: impl Fn() -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let (mut first_refused, mut latest) = (None, 0);
        loop {
            // Both come before the attempt, so that an end just after it is not missed.
            let ended = self.ended.notified();
            let oldest = self.numbers.lock().oldest_unended();
            let refusal = match attempt() {
                Err(fault @ Fault { kind: ErrorKind::Limit | ErrorKind::OutOfMemory, .. }) => fault,
                result => return result,
            };
            if first_refused.is_none_or(|at: Instant| at.elapsed() < self.patience) {
                first_refused.get_or_insert_with(Instant::now);
                latest = self.numbers.lock().issued;
            }
            if oldest > latest {
                return Err(refusal);
            }
            ended.await;
        }
    }
}

impl Numbers {
    /// If all have ended, that is the one to come.
    fn oldest_unended(&self) -> u64 {
        self.open.first().copied().unwrap_or(self.issued + 1)
    }
}

impl Drop for Removal {
    fn drop(&mut self) {
        self.all.numbers.lock().open.remove(&self.number);
        self.all.ended.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use std::pin::{Pin, pin};
    use std::task::{Context, Poll, Waker};

    use super::*;
    use crate::limits::{Budget, Scope};

    fn poll<T>(future: Pin<&mut impl Future<Output = Result<T, Fault>>>) -> Poll<bool> {
        future.poll(&mut Context::from_waker(Waker::noop())).map(|result| result.is_ok())
    }

    #[test]
    fn later_removals_prolong_no_wait_beyond_its_patience() {
        let (all, none) = (PendingRemovals::new(Duration::ZERO), Budget::new(Scope::Instances, 0));
        let (first, second) = (all.begin(), all.begin());
        let mut retry = pin!(all.retry(|| none.charge(1)));
        assert_eq!(poll(retry.as_mut()), Poll::Pending);
        drop(second);
        let _later = all.begin();
        assert_eq!(poll(retry.as_mut()), Poll::Pending);
        drop(first);
        assert_eq!(poll(retry), Poll::Ready(false));
    }

    #[test]
    fn a_call_whose_room_went_to_a_later_one_gets_that_ones_room() {
        let (all, two) = (PendingRemovals::new(Duration::MAX), Budget::new(Scope::Instances, 2));
        let (first, second) = ((two.charge(1).unwrap(), all.begin()), two.charge(1).unwrap());
        let mut retry = pin!(all.retry(|| two.charge(1)));
        assert_eq!(poll(retry.as_mut()), Poll::Pending);
        let second = (second, all.begin());
        drop(first);
        let _overtaker = two.charge(1).unwrap();
        assert_eq!(poll(retry.as_mut()), Poll::Pending);
        drop(second);
        assert_eq!(poll(retry), Poll::Ready(true));
    }

    #[test]
    fn a_refusal_stands_once_no_removal_is_under_way() {
        let (all, none) = (PendingRemovals::new(Duration::MAX), Budget::new(Scope::Instances, 0));
        let only = all.begin();
        let mut retry = pin!(all.retry(|| none.charge(1)));
        assert_eq!(poll(retry.as_mut()), Poll::Pending);
        drop(only);
        assert_eq!(poll(retry), Poll::Ready(false));
    }

    #[test]
    fn a_wait_ends_with_the_first_removal_that_leaves_room() {
        let (all, one) = (PendingRemovals::new(Duration::MAX), Budget::new(Scope::Instances, 1));
        let (_slow, holder) = (all.begin(), (one.charge(1).unwrap(), all.begin()));
        let mut retry = pin!(all.retry(|| one.charge(1)));
        assert_eq!(poll(retry.as_mut()), Poll::Pending);
        drop(holder);
        assert_eq!(poll(retry), Poll::Ready(true));
    }
}
