//! The GPU that a device is beside.

use serde::{Deserialize, Serialize};

/// An NVIDIA GPU, as its host's driver describes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gpu {
    /// Its number in the host's process, which follows `CUDA_VISIBLE_DEVICES`.
    pub ordinal: u32,
    /// Its model, such as `NVIDIA H100 80GB HBM3`.
    pub name: String,
    /// Its UUID as `nvidia-smi -L` shows it, which is the same in every process.
    pub uuid: String,
    /// Its PCI address, such as `0000:3b:00.0`.
    pub pci_bus_id: String,
    /// The NUMA node that it is attached to, if the machine says.
    pub numa_node: Option<u32>,
}
