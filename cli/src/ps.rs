//! `alongside ps`: the live instances on hosts, whoever owns them.

use alongside::{Cluster, InstanceInfo};
use alongside_transport::Address;
use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use serde_json::json;

use crate::console;
use crate::interrupt::Interrupt;
use crate::remote::{self, Access};
use crate::status::Status;

const EXAMPLES: &str = "\
Examples:
  alongside ps --host unix:/run/alongside/host.sock
  alongside ps --host tls://node0:7400 tls://node1:7400 --token-file token --tls-ca cert.pem --json";

/// List the live instances on hosts, of all controllers
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Ps {
    #[arg(long = "host", value_name = "ADDRESS", help = remote::HOST_HELP)]
    #[arg(value_parser = remote::address, required = true)]
    hosts: Vec<Address>,

    /// Print a line of JSON for each instance
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    access: Access,
}

impl Ps {
    pub(crate) async fn execute(self, interrupt: &Interrupt) -> Result<Status> {
        let lines = interrupt.unless_blocking(move || self.list()).await;
        if interrupt.has_come() {
            return Ok(Status::Interrupted);
        }
        lines?.iter().try_for_each(|line| console::print(line))?;
        Ok(Status::Success)
    }

    fn list(&self) -> Result<Vec<String>> {
        let cluster = self.access.connect(Cluster::builder(), &self.hosts)?;
        let instances = cluster.instances()?;
        let hosted = instances.iter().map(|it| (it, cluster.address(it.device).unwrap_or("")));
        Ok(if self.json { hosted.map(line).collect() } else { table(hosted.map(row)) })
    }
}

fn line((instance, host): (&InstanceInfo, &str)) -> String {
    let InstanceInfo { device, uid, class, memory_bytes, .. } = instance;
    console::json_line(&json!({
        "device": device.id(),
        "uid": uid,
        "class": class,
        "memory_bytes": memory_bytes,
        "host": host,
    }))
}

fn row((instance, host): (&InstanceInfo, &str)) -> [String; 5] {
    let InstanceInfo { device, uid, class, memory_bytes, .. } = instance;
    let class = console::escape(class.as_deref().unwrap_or("(functions)"));
    let memory = ByteSize(*memory_bytes).to_string();
    [device.id().to_string(), uid.to_string(), class, memory, host.to_owned()]
}

fn table(rows: impl Iterator<Item = [String; 5]>) -> Vec<String> {
    let heading = ["DEVICE", "UID", "CLASS", "MEMORY", "HOST"].map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(rows).collect();
    // A very long name pushes its own row out of line, and not all of them.
    let width = |nth: usize| rows.iter().map(|row| row[nth].len().min(40)).max().unwrap_or(0);
    let [a, b, c, d] = [0, 1, 2, 3].map(width);
    let line = |[device, uid, class, memory, host]: &[String; 5]| {
        format!("{device:>a$}  {uid:>b$}  {class:<c$}  {memory:>d$}  {host}")
    };
    rows.iter().map(line).collect()
}
