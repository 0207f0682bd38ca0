//! Removals that are about to give their room back.
//!
//! Dropping an object does not wait, so its controller's next call may find the host fuller than the
//! program has left it. A call that is refused waits here. Only removals with no call ahead of them count, as
//! nothing but a destructor, whose time is limited, stands between those and their end.

use std::collections::BTreeSet;
use std::sync::Arc;

use alongside_protocol::{ErrorKind, Fault};
use parking_lot::Mutex;
use tokio::sync::Notify;

/// One controller's, on all of a host's devices.
#[derive(Default)]
pub(crate) struct Departures {
    numbers: Mutex<Numbers>,
    ended: Notify,
}

#[derive(Default)]
struct Numbers {
    issued: u64,
    open: BTreeSet<u64>,
}

/// One removal, which is under way until this is dropped.
pub(crate) struct Departure {
    all: Arc<Departures>,
    number: u64,
}

impl Departures {
    pub(crate) fn begin(self: &Arc<Self>) -> Departure {
        let mut numbers = self.numbers.lock();
        numbers.issued += 1;
        let number = numbers.issued;
        numbers.open.insert(number);
        Departure { all: self.clone(), number }
    }

    /// Repeats an `attempt` that finds no room, as each removal that is under way now ends. Later
    /// ones do not prolong that.
    pub(crate) async fn retry<T>(
        &self,
        attempt: impl Fn() -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let latest = self.numbers.lock().issued;
        loop {
            // Both come before the attempt, so that an end just after it is not missed.
            let ended = self.ended.notified();
            let last_chance = self.numbers.lock().open.range(..=latest).next().is_none();
            match attempt() {
                Err(Fault { kind: ErrorKind::Limit | ErrorKind::OutOfMemory, .. })
                    if !last_chance => {}
                result => return result,
            }
            ended.await;
        }
    }
}

impl Drop for Departure {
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
    use crate::budget::{Budget, Scope};

    fn poll<T>(future: Pin<&mut impl Future<Output = Result<T, Fault>>>) -> Poll<bool> {
        future.poll(&mut Context::from_waker(Waker::noop())).map(|result| result.is_ok())
    }

    #[test]
    fn a_refusal_stands_once_all_earlier_departures_have_ended() {
        let (all, none) = (Arc::<Departures>::default(), Budget::new(Scope::Instances, 0));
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
    fn a_wait_ends_with_the_first_departure_that_leaves_room() {
        let (all, one) = (Arc::<Departures>::default(), Budget::new(Scope::Instances, 1));
        let (_slow, holder) = (all.begin(), (one.charge(1).unwrap(), all.begin()));
        let mut retry = pin!(all.retry(|| one.charge(1)));
        assert_eq!(poll(retry.as_mut()), Poll::Pending);
        drop(holder);
        assert_eq!(poll(retry), Poll::Ready(true));
    }
}
