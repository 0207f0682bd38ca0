//! Counting a guest's memories and tables, all together.

use std::fmt::Display;
use std::sync::Arc;

use alongside_protocol::{ErrorKind, Fault};
use bytesize::ByteSize;
use wasmtime::ResourceLimiter;

use crate::budget::{Budget, Charge};

/// So that one component cannot take the pool's slots from all the others.
pub(super) const MAX_MEMORIES: usize = 16;
pub(super) const MAX_TABLES: usize = 64;
pub(super) const MAX_CORE_INSTANCES: usize = 1000;

pub(super) struct Meter {
    pub(super) budget: Arc<Budget>,
    /// Why a growth was refused during this call. A guest that cannot grow usually aborts, and the
    /// trap alone would not say why.
    pub(super) refusal: Option<Fault>,
    charge: Charge,
}

impl Meter {
    pub(super) fn new(budget: &Arc<Budget>, base_bytes: usize) -> Result<Self, Fault> {
        Ok(Self { budget: budget.clone(), refusal: None, charge: budget.charge(base_bytes)? })
    }

    /// Nothing is ever refunded, as Wasmtime also reports failures of growths that it never asked
    /// about. So one that is bound to fail must not be charged.
    fn grow(&mut self, what: &str, current: usize, desired: usize, maximum: Option<usize>) -> bool {
        let charged = match maximum.filter(|maximum| desired > *maximum) {
            Some(maximum) => {
                Err(stuck(what, format!("its maximum is {}", ByteSize(maximum as u64))))
            }
            None => self.charge.grow(desired.saturating_sub(current)),
        };
        charged.map_err(|refusal| self.refusal = Some(refusal)).is_ok()
    }
}

fn stuck(what: &str, why: impl Display) -> Fault {
    Fault::new(
        ErrorKind::OutOfMemory,
        format!("the instance's {what} cannot grow any further: {why}"),
    )
}

impl ResourceLimiter for Meter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        Ok(self.grow("memory", current, desired, maximum))
    }

    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        self.refusal = Some(stuck("memory", error));
        Ok(())
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let bytes = |elements: usize| elements.saturating_mul(size_of::<usize>());
        Ok(self.grow("table", bytes(current), bytes(desired), maximum.map(bytes)))
    }

    fn table_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        self.refusal = Some(stuck("table", error));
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
