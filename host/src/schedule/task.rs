//! A future that belongs to a device's worker, but that any thread may start.

use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::Duration;

use tokio::runtime::Handle;

/// What one instance that was idle has to do. Dropping it hands it to its worker.
pub(crate) struct Task {
    future: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    worker: Handle,
    /// How long its first job is likely to take.
    pub(super) expected: Duration,
    /// Whether the thread that made it is away from the cores that its worker is pinned to.
    pub(crate) is_far: bool,
}

impl Task {
    pub(crate) fn new(
        worker: &Handle,
        expected: Duration,
        future: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        Self { future: Some(Box::pin(future)), worker: worker.clone(), expected, is_far: false }
    }

    /// Runs it on this thread until it ends or first has to wait. The worker does the rest.
    pub(super) fn start_here(mut self) {
        let _runtime = self.worker.enter();
        // Nothing needs waking: the worker polls the future again as soon as it has it.
        let mut context = Context::from_waker(Waker::noop());
        self.future.take_if(|future| future.as_mut().poll(&mut context).is_ready());
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if let Some(future) = self.future.take() {
            self.worker.spawn(future);
        }
    }
}
