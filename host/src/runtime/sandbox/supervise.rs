//! Polling guest code under a timeout that counts only the guest's own time.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use alongside_protocol::sync::Mutex;
use alongside_protocol::{ErrorKind, Fault};
use rustix::time::{ClockId, clock_gettime};
use tokio::time::{Sleep, sleep};

use super::NextWakeup;
use crate::runtime::{CancelToken, Ticker};

/// Runs `work` until it ends, times out or is cancelled. `between` runs whenever the guest has
/// stopped for a moment, off its stack and off its clock.
pub(super) async fn supervise<T>(
    mut work: Pin<&mut impl Future<Output = T>>,
    mut countdown: Option<Countdown>,
    cancel: &CancelToken,
    ticker: &Ticker,
    between: impl Fn(),
) -> Result<T, Fault> {
    let supervised = poll_fn(|context| {
        let running = ticker.enter();
        let polled = catch_unwind(AssertUnwindSafe(|| match &mut countdown {
            Some(countdown) => countdown.poll(work.as_mut(), context),
            None => work.as_mut().poll(context).map(Ok),
        }));
        drop(running);
        between();
        polled.unwrap_or_else(|_| {
            Poll::Ready(Err(Fault::new(
                ErrorKind::Trap,
                "the runtime failed while it served the guest",
            )))
        })
    });
    cancel.guard(supervised).await?
}

/// Counts the time in which a future runs or waits for something of its own. From the moment that
/// it is woken, or its timer is due, until it is polled, it waits for the worker, and that is not
/// counted. Nor is the time in which the worker waits for a core.
pub(super) struct Countdown {
    timeout: Duration,
    wakeup: NextWakeup,
    used: Duration,
    suspended_at: Option<Instant>,
    wakes: Arc<WakeRecorder>,
    alarm: Option<Pin<Box<Sleep>>>,
}

struct WakeRecorder(Mutex<(Waker, Option<Instant>)>);

impl Countdown {
    pub(super) fn new(timeout: Duration, wakeup: NextWakeup) -> Self {
        let wakes = Arc::new(WakeRecorder(Mutex::new((Waker::noop().clone(), None))));
        Self { timeout, wakeup, used: Duration::ZERO, suspended_at: None, wakes, alarm: None }
    }

    fn poll<F: Future>(
        &mut self,
        work: Pin<&mut F>,
        context: &mut Context,
    ) -> Poll<Result<F::Output, Fault>> {
        let resumed_at = Instant::now();
        let (_, woken_at) =
            std::mem::replace(&mut *self.wakes.0.lock(), (context.waker().clone(), None));
        if let Some(suspended_at) = self.suspended_at {
            let ready_at =
                woken_at.into_iter().chain(self.wakeup.get()).fold(resumed_at, Instant::min);
            self.spend(ready_at.saturating_duration_since(suspended_at))?;
        }
        let (waker, ran_before) = (Waker::from(self.wakes.clone()), thread_time());
        if let Poll::Ready(output) = work.poll(&mut Context::from_waker(&waker)) {
            return Poll::Ready(Ok(output));
        }
        self.suspended_at = Some(Instant::now());
        let left = self.spend(thread_time().saturating_sub(ran_before))?;
        let asleep = self.wakes.0.lock().1.is_none();
        self.alarm = asleep.then(|| Box::pin(sleep(left)));
        if self.alarm.as_mut().is_some_and(|alarm| alarm.as_mut().poll(context).is_ready()) {
            context.waker().wake_by_ref();
        }
        Poll::Pending
    }

    /// What is left once `time` has been used as well.
    fn spend(&mut self, time: Duration) -> Result<Duration, Fault> {
        self.used += time;
        self.timeout.checked_sub(self.used).ok_or_else(|| {
            Fault::new(
                ErrorKind::Timeout,
                format!("the guest ran past its timeout of {:?}", self.timeout),
            )
        })
    }
}

/// How long this thread has run.
fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

impl Wake for WakeRecorder {
    fn wake(self: Arc<Self>) {
        let task = {
            let (task, woken_at) = &mut *self.0.lock();
            woken_at.get_or_insert_with(Instant::now);
            task.clone()
        };
        task.wake();
    }
}

/// Lets other guests run. Tokio's own yield wakes the task only after others have run,
/// which the countdown would count.
pub(crate) async fn yield_now() {
    let mut yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
