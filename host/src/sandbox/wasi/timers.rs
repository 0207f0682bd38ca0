//! Timers that say when they are due.
//!
//! A timer fires on the device's worker, so it is late for as long as another guest keeps that.
//! The stopwatch needs the time at which it should have fired.

use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wasmtime::Result;
use wasmtime::component::{LinkerInstance, Resource};
use wasmtime_wasi::WasiView;
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};

use crate::sandbox::guest::Guest;

/// When the first of the timers that a guest is waiting for is due, if it is waiting for any.
#[derive(Clone, Default)]
pub(in crate::sandbox) struct Due(Arc<Mutex<Option<Instant>>>);

/// A guest waits in one function at a time, so its waits for several timers all end together.
pub(in crate::sandbox) struct Waiting<'a>(&'a Due);

struct Timer {
    /// `None` is too far off to be written down.
    deadline: Option<Instant>,
    due: Due,
}

impl Due {
    pub(in crate::sandbox) fn get(&self) -> Option<Instant> {
        *self.0.lock()
    }

    /// Has a wait that begins now not count at all.
    pub(in crate::sandbox) fn excuse(&self) -> Waiting<'_> {
        self.wait_for(Instant::now())
    }

    fn wait_for(&self, deadline: Instant) -> Waiting<'_> {
        let mut due = self.0.lock();
        *due = Some(due.map_or(deadline, |other| other.min(deadline)));
        Waiting(self)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        *self.0.0.lock() = None;
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Timer {
    async fn ready(&mut self) {
        let Some(deadline) = self.deadline else { return pending().await };
        if deadline > Instant::now() {
            let _waiting = self.due.wait_for(deadline);
            tokio::time::sleep_until(deadline.into()).await;
        }
    }
}

pub(super) fn define(clock: &mut LinkerInstance<Guest>) -> Result<()> {
    clock.func_wrap("subscribe-duration", |mut store, (nanos,): (u64,)| {
        Ok((start(store.data_mut(), nanos)?,))
    })?;
    clock.func_wrap("subscribe-instant", |mut store, (when,): (u64,)| {
        let guest = store.data_mut();
        let now = monotonic_clock::Host::now(&mut guest.clocks())?;
        Ok((start(guest, when.saturating_sub(now))?,))
    })
}

fn start(guest: &mut Guest, nanos: u64) -> Result<Resource<DynPollable>> {
    let deadline = Instant::now().checked_add(Duration::from_nanos(nanos));
    let timer = Timer { deadline, due: guest.due.clone() };
    let table = guest.ctx().table;
    let timer = table.push(timer)?;
    subscribe(table, timer)
}
