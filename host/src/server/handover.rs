//! Passing a connection to a new thread when its reader is held up.
//!
//! A reader runs calls that it expects to be brief, and a guest yields only between instructions.
//! One `memory.fill` can take seconds, in which no cancel or other request would be read. So the
//! reader leaves the connection here while it runs a guest, and takes it back if it is still here.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use alongside_protocol::sync::Mutex;
use tokio::sync::Notify;

/// A reader is replaced once it has been away for between this and twice this.
const PATIENCE: Duration = Duration::from_millis(10);

pub(super) struct Handover<T> {
    /// The number of the reader's latest absence, and what it left.
    left: Mutex<(u64, Option<T>)>,
    watching: AtomicBool,
    wake: Notify,
}

impl<T> Handover<T> {
    pub(super) fn new() -> Self {
        Self { left: Mutex::new((0, None)), watching: false.into(), wake: Notify::new() }
    }

    /// Runs `work`, and gives `held` back unless another thread has taken it meanwhile.
    pub(super) fn leave_during(&self, held: T, work: impl FnOnce()) -> Option<T> {
        let absence = {
            let mut left = self.left.lock();
            *left = (left.0 + 1, Some(held));
            left.0
        };
        if !self.watching.load(SeqCst) {
            self.wake.notify_one();
        }
        work();
        self.take(absence)
    }

    /// What was left for this absence, if it is still here.
    pub(super) fn take(&self, absence: u64) -> Option<T> {
        let mut left = self.left.lock();
        if left.0 == absence { left.1.take() } else { None }
    }

    /// Waits for an absence that has lasted too long. No timer runs while the connection is idle.
    pub(super) async fn overdue(&self) -> u64 {
        loop {
            self.watching.store(true, SeqCst);
            let seen = self.left.lock().0;
            tokio::time::sleep(PATIENCE).await;
            self.watching.store(false, SeqCst);
            let (absence, is_away) = {
                let left = self.left.lock();
                (left.0, left.1.is_some())
            };
            match (absence == seen, is_away) {
                (true, true) => return absence,
                (true, false) => self.wake.notified().await,
                (false, _) => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_left_for_too_long_goes_to_the_watcher_and_never_to_both() {
        let watcher = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let handover = Handover::new();
        assert_eq!(handover.leave_during("brief", || ()), Some("brief"));
        let held_up = || {
            let absence = watcher.block_on(handover.overdue());
            assert_eq!(handover.take(absence), Some("long"));
            let stale = || assert_eq!(handover.take(absence), None);
            assert_eq!(handover.leave_during("next", stale), Some("next"));
        };
        assert_eq!(handover.leave_during("long", held_up), None);
    }
}
