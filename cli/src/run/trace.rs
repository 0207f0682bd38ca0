//! `run --trace`: a timeline of the run's calls.

use std::path::PathBuf;

use alongside::bindings::Trace;
use anyhow::Result;
use clap::Args;

use crate::console;
use crate::status::Status;

#[derive(Clone, Debug, Args)]
pub(super) struct Tracing {
    /// Write a timeline of the calls to this file, for Perfetto to open
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

impl Tracing {
    pub(super) fn start(&self) -> Result<Option<Trace>> {
        Ok(self.trace.as_ref().map(Trace::start).transpose()?)
    }
}

/// Writes the file, if one was asked for.
pub(super) fn finish(trace: Option<Trace>) -> Status {
    match trace.map_or(Ok(Vec::new()), Trace::finish) {
        Ok(warnings) => {
            warnings.iter().for_each(|warning| console::remark(format_args!("warning: {warning}")));
            Status::Success
        }
        Err(error) => {
            console::error(&error.into());
            Status::Failed
        }
    }
}
