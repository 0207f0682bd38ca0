//! Finding this machine's GPUs, and the cores nearest to each.

mod driver;
mod topology;

use std::path::Path;

use alongside_protocol::{ErrorKind, Fault, Gpu};

pub(crate) use self::topology::Cores;

/// The driver's library, which comes with the driver and not with the CUDA toolkit.
const DRIVER: &str = "libcuda.so.1";

/// A GPU, and where its device's worker runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// The GPU.
    pub gpu: Gpu,
    /// The cores of its NUMA node that this process may use. If there are none, any will do.
    pub cpus: Vec<usize>,
}

/// The GPUs that CUDA shows this process, in its order, which follows `CUDA_VISIBLE_DEVICES`.
pub fn discover() -> Result<Vec<Site>, Fault> {
    discover_with(Path::new(DRIVER), Path::new("/sys"), &topology::usable_cpus())
}

/// The GPU for each of CUDA's ordinals. If there are none, the driver is not loaded.
pub fn select(ordinals: &[Option<u32>]) -> Result<Vec<Option<Site>>, Fault> {
    let found = if ordinals.iter().any(Option::is_some) { discover()? } else { Vec::new() };
    let site = |ordinal: u32| {
        found.get(ordinal as usize).cloned().ok_or_else(|| {
            let message = format!("there is no GPU {ordinal}: the driver sees {}", found.len());
            Fault::new(ErrorKind::InvalidArgument, message)
        })
    };
    ordinals.iter().map(|ordinal| ordinal.map(site).transpose()).collect()
}

/// As [`discover`], given the driver's library, the root of sysfs, and the cores that may be used.
pub fn discover_with(
    driver: &Path,
    sysfs: &Path,
    usable_cpus: &[usize],
) -> Result<Vec<Site>, Fault> {
    let gpus = driver::gpus(driver).map_err(|why| {
        let visible = std::env::var("CUDA_VISIBLE_DEVICES")
            .map(|value| format!(" (CUDA_VISIBLE_DEVICES is {value:?})"));
        let message = format!("no NVIDIA GPU is available{}: {why}", visible.unwrap_or_default());
        // A supervisor tells by the kind whether starting again can help.
        let kind = if why.may_pass() { ErrorKind::HostLost } else { ErrorKind::InvalidArgument };
        Fault::new(kind, message)
    })?;
    Ok(gpus.into_iter().map(|gpu| topology::site(gpu, sysfs, usable_cpus)).collect())
}
