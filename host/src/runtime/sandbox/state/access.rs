//! Reading and writing an instance's globals, memory and handles, between its calls.

use std::sync::Arc;

use wasmtime::component::{Func, ResourceAny};
use wasmtime::{Result, Store, ensure};

use super::numbers::{Answer, Argument, Entry, Forgotten, MemoryFinder, NewHandles, Number, Typed};
use crate::runtime::component::{Accessors, Operation};
use crate::runtime::sandbox::Guest;

const WASM_PAGE_BYTES: usize = 64 << 10;

/// An instance that runs no code of its own for as long as this lives.
pub(super) struct Access<'a> {
    pub(super) store: &'a mut Store<Guest>,
    pub(super) accessors: &'a Accessors,
    /// One for each accessor.
    pub(super) functions: Vec<Func>,
}

impl Access<'_> {
    pub(super) async fn globals(&mut self) -> Result<Vec<u64>> {
        let mut values = Vec::new();
        for (accessor, nth) in each_global(self.accessors) {
            values.push(self.call(accessor, Operation::Get(nth), 0).await?);
        }
        Ok(values)
    }

    pub(super) async fn set_globals(&mut self, values: &[u64]) -> Result<()> {
        for ((accessor, nth), &value) in each_global(self.accessors).into_iter().zip(values) {
            self.call::<_, u64>(accessor, Operation::Set(nth), value).await?;
        }
        Ok(())
    }

    pub(super) async fn memory(&mut self) -> Result<&mut [u8]> {
        if self.accessors.memory.is_none() {
            return Ok(&mut []);
        }
        let finder = Arc::<MemoryFinder>::default();
        self.echo::<_, u64>(finder.clone()).await?;
        // SAFETY: Wasmtime has just lent these bytes mutably, and echoing has not moved them. Only
        // the store can move or touch them, and that stays borrowed for as long as they are.
        Ok(unsafe { &mut *finder.found() })
    }

    /// Makes the memory this large, if it is smaller.
    pub(super) async fn grow_to(&mut self, bytes: usize) -> Result<()> {
        let missing = bytes.saturating_sub(self.memory().await?.len());
        if let (Some(accessor), 1..) = (self.accessors.memory, missing) {
            let pages = (missing / WASM_PAGE_BYTES) as u64;
            self.call::<_, u64>(accessor, Operation::Grow, pages).await?;
        }
        ensure!(self.memory().await?.len() == bytes, "the memory cannot be given its size");
        Ok(())
    }

    /// Empties the guest's table of handles. What they point to is left alone.
    pub(super) async fn take_handles(&mut self) -> Result<Vec<Entry>> {
        self.echo(0).await
    }

    /// Fills a table that has just been emptied, so that each entry has its index.
    pub(super) async fn give_handles(&mut self, entries: &[Entry]) -> Result<()> {
        let (mut all, mut unused) = (Vec::new(), Vec::new());
        for &Entry { index, representation, .. } in entries {
            // Indices are given out in order, so those between are filled for a moment.
            for number in u32::try_from(all.len())? + 1..index {
                all.push(representation);
                unused.push(Typed { number, ..representation });
            }
            all.push(representation);
        }
        self.echo::<_, u64>(NewHandles(all)).await?;
        for handle in unused.into_iter().rev() {
            self.echo::<_, Forgotten>(handle).await?;
        }
        Ok(())
    }

    /// What the guest knows one of its own resources by.
    pub(super) async fn representation(&mut self, resource: ResourceAny) -> Result<Typed> {
        self.echo(resource).await
    }

    /// Makes the host a holder of one of the guest's own resources.
    pub(super) async fn resource(&mut self, representation: Typed) -> Result<ResourceAny> {
        self.echo(NewHandles(vec![representation])).await
    }

    async fn echo<A: Argument + 'static, R: Answer + 'static>(&mut self, argument: A) -> Result<R> {
        self.call(0, Operation::Echo, argument).await
    }

    async fn call<A: Argument + 'static, R: Answer + 'static>(
        &mut self,
        accessor: usize,
        operation: Operation,
        argument: A,
    ) -> Result<R> {
        let function = self.functions[accessor].typed(&*self.store)?;
        let arguments = (operation.code(), Number(argument));
        let (Number(answer),) = function.call_async(&mut *self.store, arguments).await?;
        Ok(answer)
    }
}

/// Each global's accessor, and its number there.
fn each_global(accessors: &Accessors) -> Vec<(usize, u32)> {
    let of = |(accessor, &count)| (0..count).map(move |nth| (accessor, nth));
    accessors.globals.iter().enumerate().flat_map(of).collect()
}
