//! Finding this machine's GPUs, and the cores nearest to each.

mod driver;
mod topology;

use std::path::Path;

use alongside_protocol::{ErrorKind, Fault, Gpu};

pub(crate) use self::topology::pin_this_thread;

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
        Fault::new(ErrorKind::InvalidArgument, message)
    })?;
    Ok(gpus.into_iter().map(|gpu| topology::site(gpu, sysfs, usable_cpus)).collect())
}
