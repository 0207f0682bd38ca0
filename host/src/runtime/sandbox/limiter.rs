//! Counting a guest's memories and tables, all together.

use std::fmt::Display;
use std::mem;
use std::sync::Arc;

use alongside_protocol::{ErrorKind, Fault};
use bytesize::ByteSize;
use wasmtime::ResourceLimiterAsync;

use super::NextWakeup;
use crate::limits::{Budget, Charge, PendingRemovals};
use crate::runtime::engine::Layout;

/// So that one component cannot take the pool's slots from all the others.
pub(super) const MAX_MEMORIES: usize = 16;
pub(super) const MAX_TABLES: usize = 64;
pub(super) const MAX_CORE_INSTANCES: usize = 1000;

pub(crate) struct Limiter {
    pub(crate) budget: Arc<Budget>,
    /// Why a growth was refused during this call. A guest that cannot grow usually aborts, and the
    /// trap alone would not say why.
    pub(super) refusal: Option<Fault>,
    /// Whose memory the guest may wait for. A destructor has none, or two could wait for each other.
    pub(super) removals: Option<Arc<PendingRemovals>>,
    wakeup: NextWakeup,
    layout: Layout,
    charge: Charge,
    suspended_bytes: usize,
}

impl Limiter {
    pub(super) fn new(
        budget: &Arc<Budget>,
        removals: &Arc<PendingRemovals>,
        wakeup: NextWakeup,
        layout: Layout,
    ) -> Self {
        let (removals, charge) = (Some(removals.clone()), Charge::empty(budget));
        let budget = budget.clone();
        Self { budget, refusal: None, removals, wakeup, layout, charge, suspended_bytes: 0 }
    }

    /// If only other guests are in the way, this waits for dropped objects, off the guest's clock.
    pub(crate) async fn charge(&self, bytes: usize) -> Result<Charge, Fault> {
        let attempt = || self.budget.charge(bytes);
        match (attempt(), &self.removals) {
            (Err(_), Some(removals)) if bytes as u64 <= self.budget.left_if_alone() => {
                let _excused = self.wakeup.excuse();
                removals.retry(attempt).await
            }
            (charged, _) => charged,
        }
    }

    /// Charges for the rest of the sandbox's life.
    pub(super) async fn keep(&mut self, bytes: usize) -> Result<(), Fault> {
        let more = self.charge(bytes).await?;
        self.charge.join(more);
        Ok(())
    }

    pub(super) fn kept_bytes(&self) -> usize {
        self.charge.amount()
    }

    /// Gives back all that was kept, until [`resume`](Self::resume).
    pub(super) fn suspend(&mut self) {
        self.suspended_bytes = mem::replace(&mut self.charge, Charge::empty(&self.budget)).amount();
    }

    pub(super) fn resume(
        &mut self,
        budget: &Arc<Budget>,
        removals: &Arc<PendingRemovals>,
    ) -> Result<(), Fault> {
        (self.budget, self.removals) = (budget.clone(), Some(removals.clone()));
        self.charge = budget.charge(mem::take(&mut self.suspended_bytes))?;
        Ok(())
    }

    /// Nothing is ever refunded, as Wasmtime also reports failures of growths that it never asked
    /// about. So one that is bound to fail must not be charged.
    async fn grow(
        &mut self,
        what: &str,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> bool {
        let charged = match maximum.filter(|maximum| desired > *maximum) {
            Some(maximum) => {
                Err(cannot_grow(what, format!("its maximum is {}", ByteSize(maximum as u64))))
            }
            // What an instance starts with has been checked, and a refusal then does not poison it.
            None if current > 0 && !self.layout.has_room_for(desired) => {
                Err(cannot_grow(what, "the process has no addresses left; raise `ulimit -v`"))
            }
            None => self.keep(desired.saturating_sub(current)).await,
        };
        charged.map_err(|refusal| self.refusal = Some(refusal)).is_ok()
    }
}

fn cannot_grow(what: &str, why: impl Display) -> Fault {
    Fault::new(
        ErrorKind::OutOfMemory,
        format!("the instance's {what} cannot grow any further: {why}"),
    )
}

#[wasmtime_wasi::async_trait]
impl ResourceLimiterAsync for Limiter {
    async fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(self.grow("memory", current, desired, maximum).await)
    }

    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        self.refusal = Some(cannot_grow("memory", error));
        Ok(())
    }

    async fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let bytes = |elements: usize| elements.saturating_mul(size_of::<usize>());
        Ok(self.grow("table", bytes(current), bytes(desired), maximum.map(bytes)).await)
    }

    fn table_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        self.refusal = Some(cannot_grow("table", error));
        Ok(())
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES
    }

    fn tables(&self) -> usize {
        MAX_TABLES
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES
    }
}
