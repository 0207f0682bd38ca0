//! Waiting for a future without a runtime.

use std::pin::pin;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use alongside_transport::spin;
use tokio::task::coop::unconstrained;

/// Blocks this thread until `future` is ready.
pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        if let Some(value) = block_for(Duration::MAX, future.as_mut()) {
            return value;
        }
    }
}

/// Blocks this thread until `future` is ready, or for `patience`.
pub fn block_for<T>(patience: Duration, future: impl Future<Output = T>) -> Option<T> {
    // Inside a caller's Tokio task, a spent budget would leave the wake-up to the thread that is
    // blocked here.
    let mut future = pin!(unconstrained(future));
    let mut poll = || match future.as_mut().poll(&mut spin::no_wake_context()) {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    };
    if let Some(value) = poll().or_else(|| spin::briefly(patience, poll)) {
        return Some(value);
    }
    let started = Instant::now();
    let signal = Arc::new(Signal::default());
    let waker = Waker::from(signal.clone());
    loop {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(value);
        }
        signal.wait(patience.checked_sub(started.elapsed())?);
    }
}

#[derive(Default)]
struct Signal {
    raised: Mutex<bool>,
    changed: Condvar,
}

impl Signal {
    fn wait(&self, patience: Duration) {
        let raised = self.raised.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self.changed.wait_timeout_while(raised, patience, |raised| !*raised);
        *waited.unwrap_or_else(PoisonError::into_inner).0 = false;
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        *self.raised.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.changed.notify_one();
    }
}
