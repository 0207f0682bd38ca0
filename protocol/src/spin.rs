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
const FORGIVEN: u32 = 3;

/// After that, twice as many are left out each time, up to two to this power.
const MOST_DOUBLINGS: u32 = 6;

thread_local! {
    static LUCK: Cell<Luck> = const { Cell::new(Luck::GOOD) };
}

static NOBODY: LazyLock<Waker> = LazyLock::new(|| Arc::new(Nobody).into());

struct Nobody;

impl Wake for Nobody {
    fn wake(self: Arc<Self>) {}
}

/// The context for a poll whose caller will not sleep, and so needs no waking.
pub fn glance() -> Context<'static> {
    Context::from_waker(&NOBODY)
}

/// Whether a context came from [`glance`].
pub fn is_glance(context: &Context<'_>) -> bool {
    context.waker().data() == NOBODY.data()
}

/// Repeats `look` until it finds something, for a moment and for `patience` at most.
pub fn briefly<T>(patience: Duration, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let luck = LUCK.get();
    if luck.rests > 0 {
        LUCK.set(Luck { rests: luck.rests - 1, ..luck });
        return None;
    }
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            LUCK.set(Luck::GOOD);
            return Some(found);
        }
        match started.elapsed() {
            spun if spun >= SPIN => break LUCK.set(luck.after_miss()),
            spun if spun >= patience => break,
            _ => hint::spin_loop(),
        }
    }
    None
}

/// How this thread's latest spins went.
#[derive(Clone, Copy)]
struct Luck {
    misses: u32,
    /// How many spins are still to be left out.
    rests: u32,
}

impl Luck {
    const GOOD: Self = Self { misses: 0, rests: 0 };

    fn after_miss(self) -> Self {
        let rests = self.misses.checked_sub(FORGIVEN).map_or(0, |it| 1 << it.min(MOST_DOUBLINGS));
        Self { misses: self.misses.saturating_add(1), rests }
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
    fn only_a_glance_is_taken_for_one() {
        assert!(is_glance(&glance()));
        assert!(!is_glance(&Context::from_waker(Waker::noop())));
    }
}
