//! The choice of which thread runs a call. All of its rules and numbers are here.
//!
//! Waking a device's worker costs more than a brief call does. So the thread that submitted a call
//! may start it, depending on what else that thread has to do:
//!
//! | The caller | Takes the call if |
//! |---|---|
//! | is about to block until the answer comes | always |
//! | reads a connection that has no other request | no device is expected to need over 100 µs |
//! | reads a connection that has more requests | all devices are expected to need 15 µs in total |
//! | does anything else | never |
//!
//! A caller that takes a call starts one device's task, and those of the other devices that are
//! expected to be brief. A wrong guess costs at most a time slice, because a task moves to its
//! worker as soon as its guest waits or yields.
//!
//! A device beside a GPU has its cores. A caller on another core starts only a brief task of that
//! device, for which waking the worker would cost more than the distance does.

#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use super::task::Task;

/// A task that is no longer than this ends sooner than a worker could be woken for it.
const BRIEF: Duration = Duration::from_micros(15);

/// A task that was expected to be brief and took longer than this shows that the guess was wrong.
const OVERRUN: Duration = BRIEF.saturating_mul(4);

/// The longest task that a connection's reader starts, if no other request is waiting.
const MAX_FOR_IDLE_READER: Duration = Duration::from_micros(100);

/// A call with more data than this is expected to be long, whatever the earlier ones were.
const MAX_BRIEF_BYTES: usize = 256 << 10;

/// The thread that submitted a request.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Caller {
    /// It has nothing to do until the answer comes.
    Blocked,
    /// It reads a connection, where later requests wait for as long as it runs a guest.
    Reader { request_bytes: usize, more_waiting: bool },
}

/// The tasks that a request made ready, one for each of its instances that was idle. Dropping this
/// hands each to its device's worker.
pub struct ReadyWork(SmallVec<[Task; 1]>);

impl ReadyWork {
    /// `None` if there are no tasks.
    pub(crate) fn collect(tasks: impl Iterator<Item = Task>) -> Option<Self> {
        let tasks: SmallVec<_> = tasks.collect();
        (!tasks.is_empty()).then_some(Self(tasks))
    }

    /// Lends this thread to the work. It is for a caller that will block until the answer comes.
    pub fn run_here(self) {
        self.dispatch(Caller::Blocked);
    }

    /// Starts on this thread the tasks that are best run here, and hands the others to their workers.
    pub(crate) fn dispatch(self, caller: Caller) {
        self.dispatch_with_clock(caller, Instant::now);
    }

    fn dispatch_with_clock(mut self, caller: Caller, now: impl Fn() -> Instant) {
        if !self.suits(caller) {
            return;
        }
        self.0.retain(|task| !task.is_far || task.expected <= BRIEF);
        // The one task that may be long comes last, so that the workers have theirs by then.
        let last = self.0.pop();
        self.0.retain(|task| task.expected <= BRIEF);
        for task in self.0 {
            let began = now();
            task.start_here();
            // The other devices' calls are likely to be as slow as this one.
            if now() - began > OVERRUN {
                break;
            }
        }
        if let Some(task) = last {
            task.start_here();
        }
    }

    fn suits(&self, caller: Caller) -> bool {
        let mut expected = self.0.iter().map(|task| task.expected);
        match caller {
            Caller::Blocked => true,
            Caller::Reader { request_bytes, .. } if request_bytes > MAX_BRIEF_BYTES => false,
            // A worker that is woken once will serve many of those requests.
            Caller::Reader { more_waiting: true, .. } => {
                expected.fold(Duration::ZERO, Duration::saturating_add) <= BRIEF
            }
            Caller::Reader { .. } => expected.all(|time| time <= MAX_FOR_IDLE_READER),
        }
    }
}

impl fmt::Debug for ReadyWork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadyWork").field("tasks", &self.0.len()).finish()
    }
}

/// How long each of one instance's functions takes, in nanoseconds. Where there are many functions,
/// some share an estimate, which costs only a wrong guess.
pub(crate) struct DurationEstimates([AtomicU32; 16]);

impl DurationEstimates {
    /// The estimate for a function that has not been called yet.
    const UNKNOWN_NANOS: u32 = u32::MAX;

    pub(crate) fn new() -> Self {
        Self([const { AtomicU32::new(Self::UNKNOWN_NANOS) }; _])
    }

    /// How long a call is likely to take, if its tensor arguments have this size.
    pub(crate) fn expected(&self, function: usize, input_bytes: usize) -> Duration {
        if input_bytes > MAX_BRIEF_BYTES {
            return Duration::MAX;
        }
        Duration::from_nanos(self.of(function).load(Relaxed).into())
    }

    /// An estimate falls at once, but grows at most fourfold with each call. A single slow call is
    /// often one whose thread lost its core.
    pub(crate) fn record(&self, function: usize, took: Duration) {
        let estimate = self.of(function);
        let most = estimate.load(Relaxed).max(1000).saturating_mul(4);
        let took = u32::try_from(took.as_nanos()).unwrap_or(Self::UNKNOWN_NANOS);
        estimate.store(took.min(most), Relaxed);
    }

    fn of(&self, function: usize) -> &AtomicU32 {
        &self.0[function % self.0.len()]
    }
}
