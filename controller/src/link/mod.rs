//! The way to one host. The controller knows a host by its messages alone.

#[cfg(feature = "embedded")]
mod embedded;
pub(crate) mod remote;

#[cfg(feature = "embedded")]
pub(crate) use alongside_host::ReadyWork;
use alongside_protocol::{Notice, Reply, Request, Version};

#[cfg(feature = "embedded")]
pub(crate) use self::embedded::EmbeddedLink;
pub(crate) use self::remote::BackgroundReading;

/// Delivers messages to a host in the order that they are sent, without blocking.
pub(crate) trait Link: Send + Sync {
    /// Sends a request. `reply` may be sent before this returns.
    ///
    /// The work may come back as [`ReadyWork`]: run it to do the work on this thread, or drop it.
    fn request(&self, request: Request, reply: Reply) -> Option<ReadyWork>;

    fn notify(&self, notice: Notice);

    /// The version of the protocol that the host spoke when it was last reached.
    fn version(&self) -> Version;

    /// Takes the answers that have come, on this thread, which is about to look for its own.
    fn poll_answers(&self) {}

    /// Has a background thread take answers as they come, for as long as the result is kept.
    fn read_in_background(&self) -> Option<BackgroundReading> {
        None
    }
}

/// Only an embedded host can lend its work to the caller's thread.
#[cfg(not(feature = "embedded"))]
pub(crate) enum ReadyWork {}

#[cfg(not(feature = "embedded"))]
impl ReadyWork {
    pub(crate) fn run_here(self) {}
}
