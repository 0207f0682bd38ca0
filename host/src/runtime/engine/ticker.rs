//! The clock that makes running guests yield, and that can keep them from going on.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::*};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use alongside_protocol::sync::{Mutex, PerProcess};
use wasmtime::{Engine, EngineWeak};

use super::traps;

const TICK: Duration = Duration::from_millis(1);

/// Ticking costs about 4% of a core, so it stops after this many ticks with no guest running.
const IDLE_TICKS: u32 = 20;

/// How often it looks whether another library has taken the signals for traps.
const TICKS_PER_LOOK: u64 = 16;

/// Neither side of a pause waits for the other for longer than this.
const PAUSE_PATIENCE: Duration = Duration::from_secs(2);

/// Advances the epochs of a process's engines for as long as any of its guests runs.
#[derive(Default)]
pub(crate) struct Ticker {
    running: AtomicUsize,
    parked: AtomicBool,
    pauses: AtomicUsize,
    ticks: AtomicU64,
    engines: Mutex<Vec<EngineWeak>>,
    thread: OnceLock<Thread>,
}

/// Keeps the ticker going until it is dropped.
pub(crate) struct Running<'a>(&'a Ticker);

impl Ticker {
    pub(crate) fn of_process() -> &'static Self {
        static TICKER: PerProcess<Ticker> = PerProcess::new();
        TICKER.get()
    }

    /// Ticks for `engine` too, for as long as that lives.
    pub(super) fn add(&'static self, engine: &Engine) -> io::Result<()> {
        let mut engines = self.engines.lock();
        if self.thread.get().is_none() {
            let spawned = thread::Builder::new().name("alongside-ticker".into()).spawn(|| {
                loop {
                    self.park_while_idle();
                    self.tick_while_busy();
                }
            })?;
            _ = self.thread.set(spawned.thread().clone());
        }
        engines.push(engine.weak());
        Ok(())
    }

    pub(crate) fn enter(&self) -> Running<'_> {
        self.running.fetch_add(1, SeqCst);
        if self.pauses.load(SeqCst) > 0 {
            self.wait_out_pauses();
        }
        if self.parked.load(SeqCst) && self.parked.swap(false, SeqCst) {
            self.thread.get().map(Thread::unpark);
            traps::reclaim();
        }
        Running(self)
    }

    /// A number that changes with every tick.
    pub(crate) fn now(&self) -> u64 {
        self.ticks.load(Relaxed)
    }

    /// Waits for running guests to yield, and lets none go on until [`resume`](Self::resume).
    pub(super) fn pause(&self) {
        // As with `parked`: each side writes its own count, and then reads the other's.
        self.pauses.fetch_add(1, SeqCst);
        wait_until(|| self.running.load(SeqCst) == 0);
    }

    pub(super) fn resume(&self) {
        _ = self.pauses.fetch_update(SeqCst, SeqCst, |pauses| pauses.checked_sub(1));
    }

    #[cold]
    fn wait_out_pauses(&self) {
        let mut resumed = true;
        while resumed && self.pauses.load(SeqCst) > 0 {
            self.running.fetch_sub(1, SeqCst);
            resumed = wait_until(|| self.pauses.load(SeqCst) == 0);
            self.running.fetch_add(1, SeqCst);
        }
    }

    fn park_while_idle(&self) {
        // `enter` counts itself and then looks at the flag; this does the reverse, so one of the
        // two always sees the other.
        self.parked.store(true, SeqCst);
        while self.running.load(SeqCst) == 0 && self.parked.load(SeqCst) {
            thread::park();
        }
        self.parked.store(false, SeqCst);
    }

    fn tick_while_busy(&self) {
        let mut idle = 0;
        while idle < IDLE_TICKS {
            thread::sleep(TICK);
            let tick = |engine: &EngineWeak| engine.upgrade().map(|live| live.increment_epoch());
            self.engines.lock().retain(|engine| tick(engine).is_some());
            if self.ticks.fetch_add(1, Relaxed).is_multiple_of(TICKS_PER_LOOK) {
                traps::reclaim();
            }
            idle = if self.running.load(Relaxed) == 0 { idle + 1 } else { 0 };
        }
    }
}

/// Says whether it came to hold in time.
fn wait_until(holds: impl Fn() -> bool) -> bool {
    let began = Instant::now();
    while !holds() {
        if began.elapsed() > PAUSE_PATIENCE {
            return false;
        }
        thread::sleep(TICK / 20);
    }
    true
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, Release);
    }
}
