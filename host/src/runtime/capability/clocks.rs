//! WASI's clocks, with timers that tell the stopwatch when they are due.
//!
//! A timer fires on the device's worker, so it is late for as long as another guest keeps that.
//! The stopwatch needs the time at which it should have fired.

use std::future::pending;
use std::time::{Duration, Instant};

use alongside_protocol::Fault;
use wasmtime::Result;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::WasiView;
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};

use super::{Capability, Grant, wasi};
use crate::runtime::sandbox::{Guest, NextWakeup};

pub(crate) struct Clocks;

struct Timer {
    /// `None` is too far off to be written down.
    deadline: Option<Instant>,
    wakeup: NextWakeup,
}

impl Capability for Clocks {
    fn link(linker: &mut Linker<Guest>) -> Result<()> {
        let mut clock = wasi::interface(linker, "clocks/monotonic-clock")?;
        clock.func_wrap("subscribe-duration", |mut store, (nanos,): (u64,)| {
            Ok((start(store.data_mut(), nanos)?,))
        })?;
        clock.func_wrap("subscribe-instant", |mut store, (when,): (u64,)| {
            let guest = store.data_mut();
            let now = monotonic_clock::Host::now(&mut guest.clocks())?;
            Ok((start(guest, when.saturating_sub(now))?,))
        })
    }

    fn grant(_: &mut Grant<'_>) -> Result<Self, Fault> {
        Ok(Self)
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
