//! Says which GPU its device is beside.

#[alongside_guest::component]
mod sited {
    use alongside_guest::device;

    /// The GPU's ordinal, name, UUID, PCI address and NUMA node.
    pub fn gpu() -> Option<(u32, String, String, String, Option<u32>)> {
        device::gpu().map(|gpu| (gpu.ordinal, gpu.name, gpu.uuid, gpu.pci_bus_id, gpu.numa_node))
    }
}
