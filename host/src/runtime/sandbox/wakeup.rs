//! When a waiting guest should have been woken. Its timeout does not count the time after that.

use std::sync::Arc;
use std::time::Instant;

use alongside_protocol::sync::Mutex;

/// When the first of the timers that a guest is waiting for is due, if it is waiting for any.
#[derive(Clone, Default)]
pub(crate) struct NextWakeup(Arc<Mutex<Option<Instant>>>);

/// A guest waits in one function at a time, so its waits for several timers all end together.
pub(crate) struct Waiting<'a>(&'a NextWakeup);

impl NextWakeup {
    pub(crate) fn get(&self) -> Option<Instant> {
        *self.0.lock()
    }

    /// Records a wait that does not count towards the timeout at all.
    pub(crate) fn excuse(&self) -> Waiting<'_> {
        self.wait_for(Instant::now())
    }

    /// Records a wait that is due to end at `deadline`.
    pub(crate) fn wait_for(&self, deadline: Instant) -> Waiting<'_> {
        let mut wakeup = self.0.lock();
        *wakeup = Some(wakeup.map_or(deadline, |other| other.min(deadline)));
        Waiting(self)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        *self.0.0.lock() = None;
    }
}
