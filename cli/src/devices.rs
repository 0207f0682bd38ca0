//! The value of `--devices`.

use std::str::FromStr;

/// Which devices to start in this process.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Devices {
    Count(usize),
    /// One beside each visible NVIDIA GPU.
    Gpus,
}

impl FromStr for Devices {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "gpu" => Ok(Self::Gpus),
            _ => text.parse().map(Self::Count).map_err(|_| "expected a number, or `gpu`"),
        }
    }
}
