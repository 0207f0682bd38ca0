//! Giving up a load that nobody waits for.

use std::thread;
use std::time::Duration;

use alongside_protocol::{ErrorKind, Fault};

/// Says whether anybody still waits for a component.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a>(pub(crate) &'a dyn Fn() -> bool);

impl Wanted<'_> {
    /// How often a long wait asks.
    pub(super) const INTERVAL: Duration = Duration::from_millis(20);

    pub(crate) fn check(self) -> Result<(), Fault> {
        match self.0() {
            true => Ok(()),
            false => Err(Fault::new(ErrorKind::Deleted, "the component is unloaded")),
        }
    }

    /// Repeats `attempt` until it gives something.
    pub(super) fn wait_for<T>(self, mut attempt: impl FnMut() -> Option<T>) -> Result<T, Fault> {
        loop {
            if let Some(found) = attempt() {
                return Ok(found);
            }
            self.check()?;
            thread::sleep(Self::INTERVAL);
        }
    }
}
