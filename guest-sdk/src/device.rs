//! Where the guest is running.
//!
//! In a method or function, [`index`] and [`count`] describe that call's devices. In a constructor
//! or destructor they describe the devices that the object was first placed on. Natively the guest
//! is on device 0, alone, and beside no GPU, until a test calls `testing::set_device` or
//! `testing::set_gpu`.

#[cfg(target_arch = "wasm32")]
use crate::bindings::device as facts;
#[cfg(not(target_arch = "wasm32"))]
use crate::testing as facts;

/// The device's id, which is unique in the cluster.
pub fn id() -> u32 {
    facts::id()
}

/// The device's position among the call's devices, from 0.
pub fn index() -> u32 {
    facts::index()
}

/// How many devices the call runs on.
pub fn count() -> u32 {
    facts::count()
}

/// The GPU that the device is beside, if it is beside one. The guest cannot use it.
pub fn gpu() -> Option<Gpu> {
    #[cfg(target_arch = "wasm32")]
    return facts::gpu().map(|facts::GpuInfo { ordinal, name, uuid, pci_bus_id, numa_node }| Gpu {
        ordinal,
        name,
        uuid,
        pci_bus_id,
        numa_node,
    });
    #[cfg(not(target_arch = "wasm32"))]
    facts::gpu()
}

/// An NVIDIA GPU, as its driver describes it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gpu {
    /// Its number in the host's process, which follows `CUDA_VISIBLE_DEVICES`.
    pub ordinal: u32,
    /// Its model.
    pub name: String,
    /// Its UUID, which is the same in every process.
    pub uuid: String,
    /// Its PCI address, such as `0000:3b:00.0`.
    pub pci_bus_id: String,
    /// The NUMA node that it is attached to, if the machine says.
    pub numa_node: Option<u32>,
}
