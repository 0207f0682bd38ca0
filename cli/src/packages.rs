//! `alongside packages`: native packages for Python guests. The carried Python does the work.

use std::ffi::OsString;
use std::process::Stdio;

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::python;
use crate::status::Status;

const EXAMPLES: &str = "\
Examples:
  alongside packages add numpy regex
  alongside packages add numpy==2.4.6
  alongside packages list";

/// Add, list or remove the native packages that Python guests can import, such as NumPy
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Packages {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Build packages for guests from their sdists, or add WASI wheels
    Add {
        /// Without a version, the one that Python has installed, or else the latest
        #[arg(required = true, value_name = "NAME[==VERSION]|WHEEL")]
        packages: Vec<OsString>,
    },
    /// Show the packages that have been added
    List,
    /// Remove packages
    Remove {
        /// As `list` shows them
        #[arg(required = true, value_name = "NAME")]
        names: Vec<OsString>,
    },
}

impl Packages {
    pub(crate) fn execute(self) -> Result<Status> {
        let (action, operands) = match self.action {
            Action::Add { packages } => ("add", packages),
            Action::List => ("list", Vec::new()),
            Action::Remove { names } => ("remove", names),
        };
        let arguments = [action.into()].into_iter().chain(operands);
        python::run("alongside._packages", arguments, Stdio::inherit())
    }
}
