//! Ctrl-C and SIGTERM: the first asks the command to stop, and the second ends the process.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use alongside::{Error, ErrorKind};
use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::SetOnce;

use crate::console;

#[derive(Clone, Debug, Default)]
pub(crate) struct Interrupt(Arc<SetOnce<()>>);

impl Interrupt {
    /// Listens for Ctrl-C, and tells the user when it is heard.
    pub(crate) fn listen() -> Result<Self> {
        Self::listen_for(&[SignalKind::interrupt()], || {
            console::remark("interrupted: stopping; press Ctrl-C again to exit at once");
        })
    }

    /// Listens for SIGTERM too, and leaves standard error to the log.
    pub(crate) fn listen_as_service() -> Result<Self> {
        Self::listen_for(&[SignalKind::interrupt(), SignalKind::terminate()], || ())
    }

    fn listen_for(kinds: &[SignalKind], announce: fn()) -> Result<Self> {
        let (interrupt, asked) = (Self::default(), Arc::new(AtomicBool::new(false)));
        for &kind in kinds {
            let mut signals = signal(kind).context("cannot listen for signals")?;
            let (heard, asked) = (interrupt.0.clone(), asked.clone());
            tokio::spawn(async move {
                while signals.recv().await.is_some() {
                    if asked.swap(true, Relaxed) {
                        exit_at_once(kind);
                    }
                    let heard = heard.clone();
                    // Standard error may be blocked, and the second signal must be heard all the same.
                    tokio::task::spawn_blocking(move || {
                        announce();
                        heard.set(())
                    });
                }
            });
        }
        Ok(interrupt)
    }

    pub(crate) async fn come(&self) {
        self.0.wait().await;
    }

    pub(crate) fn has_come(&self) -> bool {
        self.0.initialized()
    }

    /// Waits for `work`, unless Ctrl-C comes first, or has come already.
    pub(crate) async fn unless<T>(&self, work: impl Future<Output = T>) -> Result<T, Error> {
        tokio::select! {
            biased;
            () = self.come() => Err(Error::new(ErrorKind::Cancelled, "interrupted by Ctrl-C")),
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
fn exit_at_once(signal: SignalKind) -> ! {
    // What a shell reports for a process that the signal ended.
    let status = 128 + signal.as_raw_value();
    // SAFETY: `_exit` has no preconditions, and runs no code of this process.
    unsafe { libc::_exit(status) }
}
