//! `run --trace`: a timeline of the run's calls.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use alongside::bindings::Trace;
use anyhow::{Context, Result};
use clap::Args;
use tokio::signal::unix::{SignalKind, signal};

use crate::console;
use crate::status::Status;

#[derive(Clone, Debug, Args)]
pub(super) struct Tracing {
    /// Write a timeline of the calls to this file, for Perfetto to open
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

/// A run's trace, if one was asked for. The end of the run finishes it, or else SIGTERM does.
#[derive(Clone, Default)]
pub(super) struct Timeline(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    trace: Option<Trace>,
    /// The trace's file, if it did not exist before the run.
    new_file: Option<PathBuf>,
    has_calls: bool,
}

impl Tracing {
    pub(super) fn start(&self) -> Result<Timeline> {
        let timeline = Timeline::default();
        let Some(path) = &self.trace else { return Ok(timeline) };
        let mut signals = signal(SignalKind::terminate()).context("cannot listen for signals")?;
        let new_file = path.symlink_metadata().is_err().then(|| path.clone());
        let shared = timeline.clone();
        tokio::spawn(async move {
            if signals.recv().await.is_some() {
                tokio::task::spawn_blocking(move || shared.finish_and_terminate());
            }
        });
        let trace = Some(Trace::start(path)?);
        *timeline.lock() = State { trace, new_file, has_calls: false };
        Ok(timeline)
    }
}

impl Timeline {
    /// Notes that the run has passed its checks, and so has calls to show.
    pub(super) fn begin_calls(&self) {
        self.lock().has_calls = true;
    }

    /// Writes the file. If the run ended before its calls, the path is left as it was found.
    pub(super) fn finish(&self) -> Status {
        // The lock is held throughout, so that the process cannot end with half a file.
        let mut state = self.lock();
        let Some(trace) = state.trace.take() else { return Status::Success };
        if !state.has_calls {
            if let Some(path) = &state.new_file {
                _ = fs::remove_file(path);
            }
            return Status::Success;
        }
        match trace.finish() {
            Ok(warnings) => {
                for warning in warnings {
                    console::remark(format_args!("warning: {warning}"));
                }
                Status::Success
            }
            Err(error) => {
                console::error(&error.into());
                Status::Failed
            }
        }
    }

    /// After the file is written, SIGTERM ends the process as it does without a trace.
    fn finish_and_terminate(&self) {
        self.finish();
        // SAFETY: restoring a signal's default action has no preconditions.
        unsafe { libc::signal(libc::SIGTERM, libc::SIG_DFL) };
        // SAFETY: with the default action, the signal runs no code of this process.
        unsafe { libc::raise(libc::SIGTERM) };
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
