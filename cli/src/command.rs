//! The subcommands, and what they all need before they start.

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};

use crate::inspect::Inspect;
use crate::interrupt::Interrupt;
use crate::run::Run;
use crate::status::Status;
use crate::{console, limits};

const EXAMPLES: &str = "\
Examples:
  alongside inspect example:counter
  alongside run example:counter --devices 4 --new 'counter(5)' --call 'add(1)'";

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
    Run(Box<Run>),
    Inspect(Inspect),
}

impl Cli {
    pub(crate) fn execute(self) -> Result<Status> {
        console::show_warnings();
        limits::raise_open_files();
        // The worker hears Ctrl-C even while this thread is stuck writing to a pipe.
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .context("cannot start a thread")?;
        let status = runtime.block_on(async {
            let interrupt = Interrupt::listen()?;
            match self.command {
                Command::Run(run) => run.execute(&interrupt).await,
                Command::Inspect(inspect) => inspect.execute(&interrupt).await,
            }
        });
        // A read that Ctrl-C abandoned may never end.
        runtime.shutdown_background();
        status
    }
}
