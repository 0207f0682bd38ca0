//! A host's log, on standard error.
//!
//! A thread of its own writes it. If the threads that serve did, a reader that had stalled would
//! stop their heartbeats, and every controller would lose its objects.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// With this many lines unwritten, further ones are dropped.
const BACKLOG_LINES: usize = 4096;

/// How long the last lines get to be written.
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

const LEVELS: [&str; 6] = ["off", "error", "warn", "info", "debug", "trace"];

#[derive(Debug, Args)]
#[command(next_help_heading = "Log")]
pub(super) struct Logging {
    /// The form of each line on standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,

    /// The least severe events to log
    #[arg(long, value_name = "LEVEL", env = "ALONGSIDE_LOG", default_value = "info")]
    #[arg(value_parser = PossibleValuesParser::new(LEVELS).try_map(|it| it.parse::<LevelFilter>()))]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Format {
    Text,
    Json,
}

/// Dropping it waits briefly for the lines that are still unwritten.
pub(super) struct Log {
    queue: Arc<Queue>,
    ended: Receiver<()>,
}

/// Lines, and then `None`.
struct Queue(SyncSender<Option<Vec<u8>>>);

impl Logging {
    pub(super) fn start(&self) -> Result<Log> {
        let (sender, lines) = mpsc::sync_channel(BACKLOG_LINES);
        let (queue, (end, ended)) = (Arc::new(Queue(sender)), mpsc::channel());
        let write = move || {
            while let Ok(Some(line)) = lines.recv() {
                _ = io::stderr().write_all(&line);
            }
            _ = end.send(());
        };
        let thread = thread::Builder::new().name("alongside-log".into());
        thread.spawn(write).context("cannot start a thread")?;

        let layer = tracing_subscriber::fmt::layer().with_writer(queue.clone());
        let layer = match self.log_format {
            Format::Text => layer.with_target(false).boxed(),
            Format::Json => layer.json().flatten_event(true).boxed(),
        };
        // Other crates' detail is of no use to an operator, and may quote what guests hold.
        let targets = Targets::new()
            .with_default(self.log_level.min(LevelFilter::WARN))
            .with_target("alongside", self.log_level);
        _ = tracing_subscriber::registry().with(layer).with(targets).try_init();
        Ok(Log { queue, ended })
    }
}

impl Write for &Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        _ = self.0.try_send(Some(line.to_vec()));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        _ = self.queue.0.try_send(None);
        _ = self.ended.recv_timeout(FLUSH_PATIENCE);
    }
}
