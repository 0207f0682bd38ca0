//! When things happened to a call on its host, for a timeline.

use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use crate::sync::PerProcess;

/// The times of one call on one host, in nanoseconds on that host's [`Clock`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timing {
    /// The [`Clock::id`] of that clock.
    pub clock: u64,
    /// When the whole request had arrived.
    pub arrived: u64,
    /// When the answer was ready to be sent.
    pub answered: u64,
    /// The times on each device, in the request's order.
    pub devices: Vec<DeviceTiming>,
}

/// When a call reached each of its stages on one device. It waited until the first of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DeviceTiming {
    /// When the host began to construct the instance, if it had to.
    pub constructing: Option<u64>,
    /// When the call itself began, if it did.
    pub running: Option<u64>,
    /// When it finished or failed.
    pub ended: u64,
}

/// A monotonic clock, which counts from its first use in a process.
#[derive(Debug)]
pub struct Clock {
    /// Differs between processes, whose times cannot be compared without an offset.
    pub id: u64,
    origin: Instant,
}

impl Clock {
    /// This process's clock.
    pub fn get() -> &'static Self {
        static CLOCK: PerProcess<Clock> = PerProcess::new();
        CLOCK.get()
    }

    /// Its time now, in nanoseconds.
    pub fn now() -> u64 {
        u64::try_from(Self::get().origin.elapsed().as_nanos()).unwrap_or(u64::MAX)
    }
}

impl Default for Clock {
    fn default() -> Self {
        let origin = Instant::now();
        Self { id: RandomState::new().hash_one(origin), origin }
    }
}
