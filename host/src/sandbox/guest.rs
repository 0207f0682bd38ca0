//! What the host keeps for one guest, and what that guest may reach.

use std::sync::Arc;

use alongside_arrays::Device;
use alongside_protocol::{Facts, Fault, Gpu, Stream};
use wasmtime::Store;
use wasmtime::component::{Resource, ResourceTable};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxView, WasiView};

use super::meter::Meter;
use super::printing::Printer;
use super::wasi::Due;
use crate::budget::Charge;
use crate::device::DeviceState;
use crate::directories::unopenable;
use crate::instance::Recipe;

/// Handles of every kind, the guest's own resources included.
pub(super) const MAX_HANDLES: usize = 100_000;

/// Files, streams and pollables. Each may hold one of the process's descriptors, so they are few.
pub(super) const MAX_WASI_HANDLES: usize = 512;

/// What the host spends on a handle to a tensor, mesh or sharding, beside the tensor's bytes.
const HANDLE_BYTES: usize = 512;

pub(crate) struct Guest {
    pub(super) device: Device,
    pub(super) gpu: Option<Gpu>,
    pub(super) facts: Facts,
    pub(super) meter: Meter,
    pub(super) due: Due,
    handles: ResourceTable,
    wasi: WasiCtx,
    wasi_handles: ResourceTable,
}

/// What a guest's handle points to, which counts towards its memory for as long as it is held.
pub(super) struct Held<T> {
    value: T,
    _charge: Charge,
}

/// A guest's handle to one of the host's values.
pub(super) type Handle<T> = Resource<Held<T>>;

impl Guest {
    pub(super) fn store(
        device: &DeviceState,
        recipe: &Recipe,
        printer: &Arc<Printer>,
    ) -> Result<Store<Self>, Fault> {
        let mut wasi_handles = ResourceTable::new();
        wasi_handles.set_max_capacity(MAX_WASI_HANDLES);
        let due = Due::default();
        let guest = Self {
            device: device.id,
            gpu: device.gpu.clone(),
            facts: recipe.facts,
            wasi: capabilities(device, recipe, printer)?,
            meter: Meter::new(&recipe.memory, &device.departures, due.clone()),
            due,
            handles: ResourceTable::new(),
            wasi_handles,
        };
        let mut store = Store::new(&device.host.engine.wasmtime, guest);
        store.limiter_async(|guest| &mut guest.meter);
        store.set_max_component_handles(MAX_HANDLES);
        store.epoch_deadline_async_yield_and_update(1);
        Ok(store)
    }

    pub(super) fn hold<T: Send + 'static>(&mut self, value: T) -> wasmtime::Result<Handle<T>> {
        let _charge = self.meter.budget.charge(HANDLE_BYTES)?;
        Ok(self.handles.push(Held { value, _charge })?)
    }

    pub(super) fn get<T: 'static>(&self, handle: &Handle<T>) -> wasmtime::Result<&T> {
        Ok(&self.handles.get(handle)?.value)
    }

    pub(super) fn get_mut<T: 'static>(&mut self, handle: &Handle<T>) -> wasmtime::Result<&mut T> {
        Ok(&mut self.handles.get_mut(handle)?.value)
    }

    pub(super) fn take<T: 'static>(&mut self, handle: Handle<T>) -> wasmtime::Result<T> {
        Ok(self.handles.delete(handle)?.value)
    }
}

/// Clocks, random numbers, somewhere to print, and nothing else that the object was not given.
fn capabilities(
    device: &DeviceState,
    recipe: &Recipe,
    printer: &Arc<Printer>,
) -> Result<WasiCtx, Fault> {
    let options = &recipe.blueprint.options;
    let mut wasi = WasiCtx::builder();
    wasi.stdout(printer.stream(Stream::Stdout))
        .stderr(printer.stream(Stream::Stderr))
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false);
    for (name, value) in &options.environment {
        wasi.env(name, value);
    }
    for (guest_path, directory) in &options.directories {
        let granted = device.host.directories.open(directory)?;
        let perms = if directory.writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
        wasi.preopened_dir(granted.path(), guest_path, perms)
            .map_err(|error| unopenable(&directory.path, error.root_cause()))?;
    }
    Ok(wasi.build())
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.wasi_handles }
    }
}
