//! Ctrl-C: the first asks the command to stop, and the second ends the process.

use std::sync::Arc;

use alongside::{Error, ErrorKind};
use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::SetOnce;

use crate::console;
use crate::status::Status;

#[derive(Clone, Debug, Default)]
pub(crate) struct Interrupt(Arc<SetOnce<()>>);

impl Interrupt {
    pub(crate) fn listen() -> Result<Self> {
        let mut signals = signal(SignalKind::interrupt()).context("cannot listen for Ctrl-C")?;
        let interrupt = Self::default();
        let heard = interrupt.0.clone();
        tokio::spawn(async move {
            if signals.recv().await.is_none() {
                return;
            }
            // Standard error may be blocked, and the second signal must be heard all the same.
            tokio::task::spawn_blocking(move || {
                console::remark("interrupted: stopping; press Ctrl-C again to exit at once");
                heard.set(())
            });
            if signals.recv().await.is_some() {
                exit_at_once();
            }
        });
        Ok(interrupt)
    }

    pub(crate) fn has_come(&self) -> bool {
        self.0.initialized()
    }

    /// Waits for `work`, unless Ctrl-C comes first, or has come already.
    pub(crate) async fn unless<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        tokio::select! {
            biased;
            _ = self.0.wait() => Err(Error::new(ErrorKind::Cancelled, "interrupted by Ctrl-C")),
            done = work => Ok(done),
        }
    }

    /// As [`unless`](Self::unless), for work that blocks, which is left to itself on Ctrl-C.
    pub(crate) async fn unless_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.unless(tokio::task::spawn_blocking(work)).await??
    }
}

/// `process::exit` would run the library's exit handler, which waits for destructors.
fn exit_at_once() -> ! {
    // SAFETY: `_exit` has no preconditions, and runs no code of this process.
    unsafe { libc::_exit(Status::Interrupted as i32) }
}
