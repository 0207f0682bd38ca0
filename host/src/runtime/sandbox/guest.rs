//! The data in a sandbox's store, which is all that the host's functions can reach.

use alongside_arrays::Device;
use alongside_protocol::Fault;
use wasmtime::Store;
use wasmtime::component::{Resource, ResourceTable};

use super::{Limiter, NextWakeup, Settings};
use crate::limits::Charge;
use crate::runtime::capability::Capabilities;
use crate::runtime::{GuestTensor, Runtime};

/// Handles of every kind, the guest's own resources included.
pub(super) const MAX_HANDLES: usize = 100_000;

/// What the host spends on a handle to a tensor, mesh or sharding, beside the tensor's bytes.
const HANDLE_BYTES: usize = 512;

pub(crate) struct Guest {
    pub(crate) limiter: Limiter,
    pub(crate) wakeup: NextWakeup,
    handles: ResourceTable,
    pub(crate) capabilities: Capabilities,
}

/// What a guest's handle points to, which counts towards its memory for as long as it is held.
pub(crate) struct Held<T> {
    value: T,
    _charge: Charge,
}

/// A guest's handle to one of the host's values.
pub(crate) type Handle<T> = Resource<Held<T>>;

impl Guest {
    pub(super) fn store(runtime: &Runtime, settings: &Settings<'_>) -> Result<Store<Self>, Fault> {
        let wakeup = NextWakeup::default();
        let guest = Self {
            capabilities: Capabilities::grant(runtime, settings)?,
            limiter: Limiter::new(
                settings.memory,
                settings.removals,
                wakeup.clone(),
                settings.component.engine.layout,
            ),
            wakeup,
            handles: ResourceTable::new(),
        };
        let mut store = Store::new(settings.component.linked.engine(), guest);
        store.limiter_async(|guest| &mut guest.limiter);
        store.set_max_component_handles(MAX_HANDLES);
        store.epoch_deadline_async_yield_and_update(1);
        Ok(store)
    }

    /// Frees all that the guest's handles point to.
    pub(super) fn drop_handles(&mut self) {
        self.handles = ResourceTable::new();
        self.capabilities.wasi.drop_handles();
    }

    /// Gives up the guest's directories, and its share of the limits on memory.
    pub(super) async fn suspend(&mut self) {
        self.capabilities.wasi.close_directories();
        std::mem::take(&mut self.capabilities.files).remove_scratch().await;
        self.limiter.suspend();
    }

    /// Gives a suspended guest all that a new one has.
    pub(super) fn resume(
        &mut self,
        runtime: &Runtime,
        settings: &Settings<'_>,
    ) -> Result<(), Fault> {
        self.limiter.resume(settings.memory, settings.removals)?;
        self.capabilities = Capabilities::grant(runtime, settings)?;
        Ok(())
    }

    pub(crate) fn device(&self) -> Device {
        self.capabilities.device.id
    }

    /// Makes a handle to `value`, at the cost of some of the guest's memory.
    pub(crate) fn hold<T: Send + 'static>(&mut self, value: T) -> wasmtime::Result<Handle<T>> {
        let _charge = self.limiter.budget.charge(HANDLE_BYTES)?;
        Ok(self.handles.push(Held { value, _charge })?)
    }

    pub(crate) fn get<T: 'static>(&self, handle: &Handle<T>) -> wasmtime::Result<&T> {
        Ok(&self.handles.get(handle)?.value)
    }

    pub(crate) fn get_mut<T: 'static>(&mut self, handle: &Handle<T>) -> wasmtime::Result<&mut T> {
        Ok(&mut self.handles.get_mut(handle)?.value)
    }

    /// Takes a tensor that the guest returns.
    pub(super) fn take_tensor(
        &mut self,
        handle: Handle<GuestTensor>,
    ) -> wasmtime::Result<GuestTensor> {
        let mut tensor = self.take(handle)?;
        tensor.make_owned()?;
        Ok(tensor)
    }

    /// Copies the borrowed arguments that the guest still holds as its call ends.
    pub(super) fn own_tensors(&mut self) -> Result<(), Fault> {
        let held =
            self.handles.iter_mut().filter_map(|any| any.downcast_mut::<Held<GuestTensor>>());
        held.map(|held| &mut held.value).try_for_each(GuestTensor::make_owned)
    }

    pub(crate) fn take<T: 'static>(&mut self, handle: Handle<T>) -> wasmtime::Result<T> {
        Ok(self.handles.delete(handle)?.value)
    }
}
