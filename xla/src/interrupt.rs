//! Ending jitted calls after Ctrl-C, and at exit.
//!
//! Whoever handles the signal calls [`interrupt`]. A short program is left to finish, so that its
//! results and its objects can still be saved. After a short grace, the calls that were under way are
//! cancelled, and the program that made the latest call may make no more.

use std::cell::Cell;
use std::pin::pin;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::time::{Duration, Instant};

use alongside::bindings::block_for;
use alongside::{Error, ErrorKind, Result};

const GRACE: Duration = Duration::from_millis(500);

/// How long a call waits before it first looks for an interrupt, and then between two looks.
const FIRST_SLICE: Duration = Duration::from_millis(1);
const SLICE: Duration = Duration::from_millis(50);

/// Of a thread's brief calls, one in so many renews the signal's handler.
const CALLS_PER_RENEWAL: u32 = 1024;

const NO_RUN: i64 = i64::MIN;

static SOURCE: OnceLock<Source> = OnceLock::new();
static LATEST_RUN: AtomicI64 = AtomicI64::new(NO_RUN);
static INTERRUPTED_RUN: AtomicI64 = AtomicI64::new(NO_RUN);
/// When the latest interrupt's grace ends, in milliseconds since the source was set, or else 0.
static DEADLINE: AtomicU64 = AtomicU64::new(0);
static EXITING: AtomicBool = AtomicBool::new(false);

struct Source {
    since: Instant,
    renew: fn(),
}

/// Has `renew` called now and then while jitted calls run, to put back a signal handler that has been
/// replaced. It must not block. Only the first that is given counts.
pub fn watch_for_interrupts(renew: fn()) {
    SOURCE.get_or_init(|| Source { since: Instant::now(), renew });
}

/// Ends the programs that are making calls, unless they end soon. A signal handler may call this.
pub fn interrupt() {
    INTERRUPTED_RUN.store(LATEST_RUN.load(Relaxed), Relaxed);
    DEADLINE.store(clock(GRACE), Release);
}

/// Ends every wait for a call, now and later.
pub(crate) fn abandon_calls() {
    EXITING.store(true, Relaxed);
}

/// One call's view of the interrupts.
pub(crate) struct Watch {
    /// The deadline of an interrupt that came before the call, and is not for its program.
    past: u64,
}

impl Watch {
    /// Fails if this run of a program has been interrupted.
    pub(crate) fn begin(run: Option<i64>) -> Result<Self> {
        thread_local!(static CALLS: Cell<u32> = const { Cell::new(0) });
        if CALLS.replace(CALLS.get().wrapping_add(1)).is_multiple_of(CALLS_PER_RENEWAL) {
            renew();
        }
        let deadline = DEADLINE.load(Acquire);
        let is_interrupted = deadline != 0 && run == Some(INTERRUPTED_RUN.load(Relaxed));
        LATEST_RUN.store(run.unwrap_or(NO_RUN), Relaxed);
        let watch = Self { past: if is_interrupted { 0 } else { deadline } };
        watch.check().map(|()| watch)
    }

    /// Blocks until `future` is ready, or the call must end.
    pub(crate) fn wait<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        let (mut future, mut slice) = (pin!(future), FIRST_SLICE);
        loop {
            if let Some(value) = block_for(slice, future.as_mut()) {
                return Ok(value);
            }
            if EXITING.load(Relaxed) {
                return Err(Error::new(ErrorKind::Cancelled, "the process is exiting"));
            }
            self.check()?;
            renew();
            slice = SLICE;
        }
    }

    fn check(&self) -> Result<()> {
        let deadline = DEADLINE.load(Relaxed);
        if deadline == self.past || clock(Duration::ZERO) < deadline {
            return Ok(());
        }
        INTERRUPTED_RUN.store(NO_RUN, Relaxed);
        Err(Error::new(ErrorKind::Cancelled, "the program was interrupted by Ctrl-C"))
    }
}

fn renew() {
    SOURCE.get().inspect(|source| (source.renew)());
}

/// The time that it will be after `delay`.
fn clock(delay: Duration) -> u64 {
    let now = SOURCE.get().map_or(Duration::ZERO, |source| source.since.elapsed());
    u64::try_from((now + delay).as_millis()).unwrap_or(u64::MAX)
}
