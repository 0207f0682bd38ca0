//! The cluster that calls are made on: devices in this process, or hosts in others.

use std::time::Duration;

use alongside::{Cluster, Result};
use alongside_transport::Address;
use clap::Args;

use crate::devices::Devices;
use crate::limits::Limits;
use crate::remote::{self, Access};
use crate::{console, progress};

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Devices")]
pub(crate) struct Target {
    /// How many devices to start in this process, or `gpu` for one beside each visible NVIDIA GPU
    #[arg(long, value_name = "N|gpu", default_value = "1")]
    devices: Devices,

    #[arg(long = "host", value_name = "ADDRESS", help = remote::HOST_HELP)]
    #[arg(value_parser = remote::address, conflicts_with_all = ["devices", "Limits"])]
    hosts: Vec<Address>,

    /// Ask the hosts for a longer lease than their own, such as 10m
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    #[arg(requires = "hosts")]
    lease: Option<Duration>,

    #[command(flatten)]
    access: Access,

    #[command(flatten)]
    limits: Limits,
}

impl Target {
    pub(crate) fn open(&self) -> Result<Cluster> {
        let builder = Cluster::builder().on_output(console::guest_output);
        if !self.hosts.is_empty() {
            let builder = self.lease.into_iter().fold(builder, alongside::Builder::lease);
            return progress::during("Connecting", || self.access.connect(builder, &self.hosts));
        }
        match self.devices {
            Devices::Count(count) => self.limits.apply(builder).local(count),
            Devices::Gpus => self.limits.apply(builder).local_gpus(),
        }
    }
}
