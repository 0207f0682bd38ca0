//! The one place where a cluster is made.

use alongside::{Cluster, Result};
use clap::Args;

use crate::console;
use crate::limits::Limits;

/// Which devices a command uses.
#[derive(Clone, Debug, Args)]
pub(crate) struct Devices {
    /// How many devices to start in this process
    #[arg(long = "devices", value_name = "N", default_value_t = 1)]
    count: usize,

    #[command(flatten)]
    limits: Limits,
}

impl Devices {
    /// A single device in this process.
    pub(crate) fn one() -> Self {
        Self { count: 1, limits: Limits::default() }
    }

    pub(crate) fn open(&self) -> Result<Cluster> {
        self.limits.apply(Cluster::builder().on_output(console::guest_output)).local(self.count)
    }
}
