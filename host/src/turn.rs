//! Work for devices' workers, which another thread may start instead.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use smallvec::SmallVec;
use tokio::runtime::Handle;

/// What the idle instances among a request's devices have to do. Dropping it sends each its worker.
pub struct Turn(SmallVec<[Work; 1]>);

/// What one idle instance has to do.
pub(crate) struct Work {
    future: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    worker: Handle,
    expected: Duration,
}

impl Turn {
    /// Work that is shorter than this is done sooner than a worker could be woken for it.
    pub(crate) const BRIEF: Duration = Duration::from_micros(15);

    /// A call with more data than this is not taken for brief, whatever the earlier ones were.
    pub(crate) const BRIEF_BYTES: usize = 256 << 10;

    pub(crate) fn of(work: impl Iterator<Item = Option<Work>>) -> Option<Self> {
        Some(Self(work.flatten().collect())).filter(|turn| !turn.0.is_empty())
    }

    /// How long it would take one thread, going by the instances' earlier calls.
    pub(crate) fn total(&self) -> Duration {
        self.0.iter().fold(Duration::ZERO, |sum, work| sum.saturating_add(work.expected))
    }

    /// How long its slowest device would take.
    pub(crate) fn longest(&self) -> Duration {
        self.0.iter().map(|work| work.expected).max().unwrap_or_default()
    }

    /// Starts one device's work on this thread, which is far cheaper than waking another, and does the
    /// others' too where it is brief. Whatever is left when a guest first waits, or uses up its time
    /// slice, goes to its worker.
    pub fn run_here(mut self) {
        let own = self.0.pop();
        self.0.retain(|work| work.expected <= Self::BRIEF);
        for work in self.0 {
            let began = Instant::now();
            work.start_here();
            // The guess was wrong, and the other devices' calls are likely to be like this one.
            if began.elapsed() > 4 * Self::BRIEF {
                break;
            }
        }
        own.into_iter().for_each(Work::start_here);
    }
}

impl Work {
    pub(crate) fn new(
        worker: &Handle,
        expected: Duration,
        future: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        Self { future: Some(Box::pin(future)), worker: worker.clone(), expected }
    }

    fn start_here(mut self) {
        let _runtime = self.worker.enter();
        let mut context = Context::from_waker(Waker::noop());
        self.future.take_if(|future| future.as_mut().poll(&mut context).is_ready());
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        if let Some(future) = self.future.take() {
            self.worker.spawn(future);
        }
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Turn").finish_non_exhaustive()
    }
}
