//! Removals that are about to give their room back.
//!
//! Dropping an object does not wait, so its controller's next call may find the host fuller than the
//! program has left it. Such a call waits here. Only removals with no call ahead of them count, as
//! nothing but a destructor, whose time is limited, stands between those and their end.

use std::collections::BTreeSet;
use std::sync::Arc;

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

    /// A wait for those that are under way now, if any are. Later ones do not prolong it.
    pub(crate) fn under_way(&self) -> Option<impl Future<Output = ()>> {
        let latest = *self.numbers.lock().open.last()?;
        Some(Box::pin(async move {
            loop {
                // Made before the check, so that an end between the two is not missed.
                let ended = self.ended.notified();
                if self.numbers.lock().open.range(..=latest).next().is_none() {
                    return;
                }
                ended.await;
            }
        }))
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
    use std::pin::pin;
    use std::task::{Context, Waker};

    use super::*;

    #[test]
    fn a_wait_is_for_all_earlier_departures_and_no_later_one() {
        let all = Arc::<Departures>::default();
        assert!(all.under_way().is_none());
        let (first, second) = (all.begin(), all.begin());
        let mut wait = pin!(all.under_way().unwrap());
        let mut is_over = || wait.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready();
        drop(second);
        let _later = all.begin();
        assert!(!is_over());
        drop(first);
        assert!(is_over());
    }
}
