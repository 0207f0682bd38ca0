//! Counting a guest's memories and tables, all together.

use std::sync::Arc;

use alongside_protocol::{ErrorKind, Fault};
use wasmtime::ResourceLimiter;

use crate::budget::{Budget, Charge};

/// So that one component cannot take the pool's slots from all the others.
const MAX_MEMORIES: usize = 16;
const MAX_TABLES: usize = 64;
const MAX_CORE_INSTANCES: usize = 1000;

pub(super) struct Meter {
    pub(super) budget: Arc<Budget>,
    /// Why a growth was refused during this call. A guest that cannot grow usually aborts, and the
    /// trap alone would not say why.
    pub(super) refusal: Option<Fault>,
    charge: Charge,
    last_growth_bytes: usize,
}

impl Meter {
    pub(super) fn new(budget: &Arc<Budget>, base_bytes: usize) -> Result<Self, Fault> {
        Ok(Self {
            budget: budget.clone(),
            refusal: None,
            charge: budget.charge(base_bytes)?,
            last_growth_bytes: 0,
        })
    }

    fn grow(&mut self, bytes: usize) -> bool {
        let refusal = self.charge.grow(bytes).err();
        let granted = refusal.is_none();
        self.last_growth_bytes = if granted { bytes } else { 0 };
        self.refusal = refusal.or(self.refusal.take());
        granted
    }

    fn failed(&mut self, what: &str, error: &wasmtime::Error) {
        self.charge.shrink(std::mem::take(&mut self.last_growth_bytes));
        let message = format!("the instance's {what} cannot grow any further: {error}");
        self.refusal = Some(Fault::new(ErrorKind::OutOfMemory, message));
    }
}

impl ResourceLimiter for Meter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(self.grow(desired.saturating_sub(current)))
    }

    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        self.failed("memory", &error);
        Ok(())
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>())))
    }

    fn table_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        self.failed("table", &error);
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
