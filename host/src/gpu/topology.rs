//! Which cores are near a GPU, as Linux tells it.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use alongside_protocol::Gpu;

use super::Site;

pub(super) fn site(mut gpu: Gpu, sysfs: &Path, usable_cpus: &[usize]) -> Site {
    let directory = sysfs.join("bus/pci/devices").join(sysfs_name(&gpu.pci_bus_id));
    let read = |name| fs::read_to_string(directory.join(name)).unwrap_or_default();
    // The node is -1 where the machine has only one, or does not know.
    gpu.numa_node = read("numa_node").trim().parse().ok();
    let near = read("local_cpulist");
    Site { gpu, cpus: usable_cpus.iter().copied().filter(|cpu| lists(&near, *cpu)).collect() }
}

/// The driver may write the PCI domain with eight digits. Linux uses four where they are enough.
fn sysfs_name(pci_bus_id: &str) -> String {
    match pci_bus_id.split_once(':') {
        Some((domain, rest)) => format!("{:0>4}:{rest}", domain.trim_start_matches('0')),
        None => pci_bus_id.to_owned(),
    }
}

/// Whether a list such as `0-15,32-47,63` holds `cpu`.
fn lists(list: &str, cpu: usize) -> bool {
    list.trim().split(',').any(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        first
            .parse()
            .ok()
            .zip(last.parse().ok())
            .is_some_and(|(first, last)| (first..=last).contains(&cpu))
    })
}

#[cfg(target_os = "linux")]
pub(super) fn usable_cpus() -> Vec<usize> {
    use rustix::thread::{CpuSet, sched_getaffinity};
    // The main thread's, as the caller may be one that has been pinned.
    let allowed = sched_getaffinity(Some(rustix::process::getpid())).unwrap_or_default();
    (0..CpuSet::MAX_CPU).filter(|cpu| allowed.is_set(*cpu)).collect()
}

/// The cores that a device's guests belong on. If there are none, any will do.
#[derive(Clone, Default)]
pub(crate) struct Cores(Arc<[usize]>);

impl Cores {
    pub(crate) fn near(site: &Site) -> Self {
        Self(site.cpus.as_slice().into())
    }
}

#[cfg(target_os = "linux")]
impl Cores {
    /// Keeps this thread, and those that it starts, on these cores.
    pub(crate) fn pin_this_thread(&self) {
        use rustix::thread::{CpuSet, sched_setaffinity};
        let (cpus, mut set) = (&self.0, CpuSet::new());
        cpus.iter().filter(|cpu| **cpu < CpuSet::MAX_CPU).for_each(|cpu| set.set(*cpu));
        if !cpus.is_empty()
            && let Err(error) = sched_setaffinity(None, &set)
        {
            tracing::warn!(?cpus, %error, "cannot pin a device's worker to its GPU's cores");
        }
    }

    /// Whether this thread is on one of them now. Linux tells that without a system call.
    pub(crate) fn include_this_thread(&self) -> bool {
        self.0.is_empty() || self.0.contains(&rustix::thread::sched_getcpu())
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn usable_cpus() -> Vec<usize> {
    Vec::new()
}

#[cfg(not(target_os = "linux"))]
impl Cores {
    pub(crate) fn pin_this_thread(&self) {}

    pub(crate) fn include_this_thread(&self) -> bool {
        true
    }
}
