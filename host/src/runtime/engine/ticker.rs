//! The clock that makes running guests yield.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::*};
use std::thread::{self, Thread};
use std::time::Duration;

const TICK: Duration = Duration::from_millis(1);

/// Ticking costs about 4% of a core, so it stops after this many ticks with no guest running.
const IDLE_TICKS: u32 = 20;

/// Advances an engine's epoch for as long as any of its guests runs.
pub(crate) struct Ticker {
    state: Arc<State>,
    thread: Thread,
}

#[derive(Default)]
struct State {
    running: AtomicUsize,
    parked: AtomicBool,
    ticks: AtomicU64,
}

/// Keeps the ticker going until it is dropped.
pub(crate) struct Running<'a>(&'a State);

impl Ticker {
    pub(crate) fn start(engine: wasmtime::Engine) -> io::Result<Self> {
        let state = Arc::new(State::default());
        let shared = state.clone();
        let spawned = thread::Builder::new().name("alongside-ticker".into()).spawn(move || {
            loop {
                shared.park_while_idle();
                shared.tick_while_busy(&engine);
            }
        })?;
        Ok(Self { state, thread: spawned.thread().clone() })
    }

    pub(crate) fn enter(&self) -> Running<'_> {
        self.state.running.fetch_add(1, SeqCst);
        if self.state.parked.load(SeqCst) && self.state.parked.swap(false, SeqCst) {
            self.thread.unpark();
        }
        Running(&self.state)
    }

    /// A number that changes with every tick.
    pub(crate) fn now(&self) -> u64 {
        self.state.ticks.load(Relaxed)
    }
}

impl State {
    fn park_while_idle(&self) {
        // `enter` counts itself and then looks at the flag; this does the reverse, so one of the
        // two always sees the other.
        self.parked.store(true, SeqCst);
        while self.running.load(SeqCst) == 0 && self.parked.load(SeqCst) {
            thread::park();
        }
        self.parked.store(false, SeqCst);
    }

    fn tick_while_busy(&self, engine: &wasmtime::Engine) {
        let mut idle = 0;
        while idle < IDLE_TICKS {
            thread::sleep(TICK);
            engine.increment_epoch();
            self.ticks.fetch_add(1, Relaxed);
            idle = if self.running.load(Relaxed) == 0 { idle + 1 } else { 0 };
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, Relaxed);
    }
}
