//! The subcommands, and what they all need before they start.

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use tokio::runtime::Runtime;

use crate::build::Build;
use crate::host::Host;
use crate::inspect::Inspect;
use crate::interrupt::Interrupt;
use crate::new::New;
use crate::packages::Packages;
use crate::ps::Ps;
use crate::run::Run;
use crate::status::Status;
use crate::{console, limits};

const EXAMPLES: &str = "\
Examples:
  alongside inspect example:counter
  alongside run example:counter --devices 4 --new 'counter(5)' --call 'add(1)'
  alongside new tally && alongside build tally
  alongside packages add numpy
  alongside host --devices 4 --listen unix:host.sock
  alongside ps --host unix:host.sock";

/// Run stateful classes in WebAssembly sandboxes beside each accelerator
#[derive(Debug, Parser)]
#[command(name = "alongside", bin_name = "alongside", version, after_help = EXAMPLES)]
#[command(max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    New(New),
    Build(Build),
    Packages(Packages),
    Run(Box<Run>),
    Inspect(Inspect),
    Host(Box<Host>),
    Ps(Ps),
}

impl Cli {
    pub(crate) fn execute(self) -> Result<Status> {
        limits::raise_open_files();
        // The worker hears Ctrl-C even while this thread is stuck writing to a pipe.
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .context("cannot start a thread")?;
        let status = match self.command {
            Command::New(new) => new.execute(),
            Command::Build(build) => build.execute(),
            Command::Packages(packages) => packages.execute(),
            Command::Run(run) => attend(&runtime, async |it| run.execute(it).await),
            Command::Inspect(inspect) => attend(&runtime, async |it| inspect.execute(it).await),
            Command::Host(host) => host.execute(&runtime),
            Command::Ps(ps) => attend(&runtime, async |it| ps.execute(it).await),
        };
        // A read that Ctrl-C abandoned may never end.
        runtime.shutdown_background();
        status
    }
}

/// Runs a command that someone is waiting for, who sees its warnings and may press Ctrl-C.
fn attend(
    runtime: &Runtime,
    command: impl AsyncFnOnce(&Interrupt) -> Result<Status>,
) -> Result<Status> {
    console::show_warnings();
    runtime.block_on(async { command(&Interrupt::listen()?).await })
}
