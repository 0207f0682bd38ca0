//! `alongside:guest/device`: which device a guest is on, and that device's rank in the current call.

use alongside_arrays::Device;
use alongside_protocol::{Fault, Gpu, Rank};
use wasmtime::component::{ComponentNamedList, ComponentType, Linker, LinkerInstance, Lower};

use super::{Capability, Grant};
use crate::runtime::sandbox::Guest;

const INTERFACE: &str = "alongside:guest/device@1.0.0";

pub(crate) struct DeviceInfo {
    pub(crate) id: Device,
    /// Set anew for each call.
    pub(crate) rank: Rank,
    gpu: Option<Gpu>,
}

impl Capability for DeviceInfo {
    fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        let interface = &mut linker.instance(INTERFACE)?;
        getter(interface, "id", |device| Ok(device.id.id()))?;
        getter(interface, "index", |device| Ok(u32::try_from(device.rank.index)?))?;
        getter(interface, "count", |device| Ok(u32::try_from(device.rank.count)?))?;
        getter(interface, "gpu", |device| Ok(device.gpu.clone().map(GpuInfo::from)))
    }

    fn grant(Grant { settings, .. }: &mut Grant<'_>) -> Result<Self, Fault> {
        Ok(Self { id: settings.device, rank: settings.rank, gpu: settings.gpu.cloned() })
    }
}

fn getter<R: 'static>(
    interface: &mut LinkerInstance<Guest>,
    name: &str,
    get: fn(&DeviceInfo) -> wasmtime::Result<R>,
) -> wasmtime::Result<()>
where
    (R,): ComponentNamedList + Lower,
{
    interface.func_wrap(name, move |store, ()| Ok((get(&store.data().capabilities.device)?,)))
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct GpuInfo {
    ordinal: u32,
    name: String,
    uuid: String,
    #[component(name = "pci-bus-id")]
    pci_bus_id: String,
    #[component(name = "numa-node")]
    numa_node: Option<u32>,
}

impl From<Gpu> for GpuInfo {
    fn from(Gpu { ordinal, name, uuid, pci_bus_id, numa_node, .. }: Gpu) -> Self {
        Self { ordinal, name, uuid, pci_bus_id, numa_node }
    }
}
