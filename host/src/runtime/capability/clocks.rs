//! WASI's clocks, with timers that tell the timeout's countdown when they are due.
//!
//! A timer fires on the device's worker, so it is late for as long as another guest keeps that.
//! The countdown needs the time at which it should have fired.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use alongside_protocol::Fault;
use wasmtime::Result;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::WasiView;
use wasmtime_wasi::clocks::{HostMonotonicClock, MonotonicClock, WasiClocksView};
use wasmtime_wasi::p2::bindings::clocks::wall_clock;
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};

use super::{Capability, Grant, wasi};
use crate::runtime::sandbox::{Guest, NextWakeup};

/// A guest's monotonic clock, which goes on in a fork from where it stood.
#[derive(Clone)]
pub(crate) struct Clocks {
    started: Instant,
    /// What it read then. This wraps, as it may be less than nothing.
    offset_nanos: Arc<AtomicU64>,
    /// Set whenever the guest reads the time of day.
    pub(crate) was_read: bool,
}

impl Clocks {
    pub(crate) fn now(&self) -> u64 {
        self.elapsed_nanos().wrapping_add(self.offset_nanos.load(Relaxed))
    }

    pub(crate) fn set(&self, nanos: u64) {
        self.offset_nanos.store(nanos.wrapping_sub(self.elapsed_nanos()), Relaxed);
    }

    fn elapsed_nanos(&self) -> u64 {
        self.started.elapsed().as_nanos().try_into().unwrap_or(u64::MAX)
    }
}

impl HostMonotonicClock for Clocks {
    fn resolution(&self) -> u64 {
        MonotonicClock::new().resolution()
    }

    fn now(&self) -> u64 {
        self.now()
    }
}

struct Timer {
    /// `None` is too far off to be written down.
    deadline: Option<Instant>,
    wakeup: NextWakeup,
}

impl Capability for Clocks {
    fn link(linker: &mut Linker<Guest>) -> Result<()> {
        wasi::interface(linker, "clocks/wall-clock")?.func_wrap("now", |mut store, ()| {
            let guest = store.data_mut();
            guest.capabilities.clocks.was_read = true;
            Ok((wall_clock::Host::now(&mut guest.clocks())?,))
        })?;
        let mut clock = wasi::interface(linker, "clocks/monotonic-clock")?;
        clock.func_wrap("subscribe-duration", |mut store, (nanos,): (u64,)| {
            Ok((start(store.data_mut(), nanos)?,))
        })?;
        clock.func_wrap("subscribe-instant", |mut store, (when,): (u64,)| {
            let guest = store.data_mut();
            let now = guest.capabilities.clocks.now();
            Ok((start(guest, when.saturating_sub(now))?,))
        })
    }

    fn grant(grant: &mut Grant<'_>) -> Result<Self, Fault> {
        let clocks =
            Self { started: Instant::now(), offset_nanos: Arc::default(), was_read: false };
        grant.wasi.monotonic_clock(clocks.clone());
        Ok(clocks)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Timer {
    async fn ready(&mut self) {
        let Some(deadline) = self.deadline else { return pending().await };
        if deadline > Instant::now() {
            let _waiting = self.wakeup.wait_for(deadline);
            tokio::time::sleep_until(deadline.into()).await;
        }
    }
}

fn start(guest: &mut Guest, nanos: u64) -> Result<Resource<DynPollable>> {
    let deadline = Instant::now().checked_add(Duration::from_nanos(nanos));
    let timer = Timer { deadline, wakeup: guest.wakeup.clone() };
    let table = guest.ctx().table;
    let timer = table.push(timer)?;
    subscribe(table, timer)
}
