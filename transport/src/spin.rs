//! Looking again and again for a moment before going to sleep.
//!
//! Waking a thread takes tens of microseconds, which is longer than most calls. A thread that spins
//! in vain only keeps others from its core, so it learns to leave that out.

use std::cell::Cell;
use std::hint;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Wake, Waker};
use std::time::{Duration, Instant};

/// Long enough for a sleeping peer to wake and answer.
const SPIN: Duration = Duration::from_micros(100);

/// How many spins in a row may be in vain before any is left out.
const FREE_MISSES: u32 = 3;

/// After that, twice as many are left out each time, up to two to this power.
const MOST_DOUBLINGS: u32 = 6;

thread_local! {
    static BACKOFF: Cell<Backoff> = const { Cell::new(Backoff::NONE) };
}

static NO_WAKE: LazyLock<Waker> = LazyLock::new(|| Arc::new(NoWake).into());

struct NoWake;

impl Wake for NoWake {
    fn wake(self: Arc<Self>) {}
}

/// The context for a poll whose caller will not sleep, and so needs no waking.
pub fn no_wake_context() -> Context<'static> {
    Context::from_waker(&NO_WAKE)
}

/// Whether a context came from [`no_wake_context`].
pub fn is_no_wake(context: &Context<'_>) -> bool {
    context.waker().data() == NO_WAKE.data()
}

/// Repeats `look` until it finds something, for a moment and for `patience` at most.
pub fn briefly<T>(patience: Duration, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let backoff = BACKOFF.get();
    if backoff.skips > 0 {
        BACKOFF.set(Backoff { skips: backoff.skips - 1, ..backoff });
        return None;
    }
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            BACKOFF.set(Backoff::NONE);
            return Some(found);
        }
        match started.elapsed() {
            spun if spun >= SPIN => break BACKOFF.set(backoff.after_miss()),
            spun if spun >= patience => break,
            _ => hint::spin_loop(),
        }
    }
    None
}

/// How this thread's latest spins went.
#[derive(Clone, Copy)]
struct Backoff {
    misses: u32,
    /// How many spins are still to be left out.
    skips: u32,
}

impl Backoff {
    const NONE: Self = Self { misses: 0, skips: 0 };

    fn after_miss(self) -> Self {
        let skips =
            self.misses.checked_sub(FREE_MISSES).map_or(0, |extra| 1 << extra.min(MOST_DOUBLINGS));
        Self { misses: self.misses.saturating_add(1), skips }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a wait spun at all.
    fn spins(found: Option<()>) -> bool {
        let mut looked = false;
        briefly(Duration::MAX, || {
            looked = true;
            found
        });
        looked
    }

    #[test]
    fn a_thread_that_spins_in_vain_all_but_stops_and_starts_again_after_one_success() {
        assert_eq!((0..650).filter(|_| spins(None)).count(), 18);
        assert!((0..65).any(|_| spins(Some(()))));
        assert!((0..4).all(|_| spins(None)));
    }

    #[test]
    fn only_its_own_context_is_known_to_need_no_waking() {
        assert!(is_no_wake(&no_wake_context()));
        assert!(!is_no_wake(&Context::from_waker(Waker::noop())));
    }
}
