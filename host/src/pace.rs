//! How long an instance's functions take, to judge whether a call is worth waking a worker for.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

const UNKNOWN: u32 = u32::MAX;

/// In nanoseconds. Functions share a slot where there are many, which costs only a wrong guess.
pub(crate) struct Pace([AtomicU32; 16]);

impl Pace {
    pub(crate) fn unknown() -> Self {
        Self([const { AtomicU32::new(UNKNOWN) }; _])
    }

    pub(crate) fn expected(&self, function: usize) -> Duration {
        Duration::from_nanos(self.slot(function).load(Relaxed).into())
    }

    /// The estimate falls at once but at most quadruples, since a slow call is often one whose
    /// thread lost its core.
    pub(crate) fn record(&self, function: usize, took: Duration) {
        let slot = self.slot(function);
        let most = slot.load(Relaxed).max(1000).saturating_mul(4);
        slot.store(u32::try_from(took.as_nanos()).unwrap_or(UNKNOWN).min(most), Relaxed);
    }

    fn slot(&self, function: usize) -> &AtomicU32 {
        &self.0[function % self.0.len()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_slow_call_changes_little_and_a_few_change_all() {
        let (pace, micros) = (Pace::unknown(), Duration::from_micros);
        pace.record(1, micros(2));
        let estimates = [500, 500, 500, 500, 3].map(|took| {
            pace.record(1, micros(took));
            pace.expected(1)
        });
        assert_eq!(estimates, [8, 32, 128, 500, 3].map(micros));
        assert!(pace.expected(2) > Duration::from_secs(1));
    }
}
