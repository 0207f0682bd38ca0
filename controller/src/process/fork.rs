//! Telling a forked child from the process that made a cluster, without a system call each time.

use alongside_protocol::sync::fork_depth;

use crate::{Error, ErrorKind, Result};

/// A process, as distinct from its forked children.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Process(u32);

impl Process {
    pub(crate) fn current() -> Self {
        Self(fork_depth())
    }

    pub(crate) fn is_current(self) -> bool {
        self.0 == fork_depth()
    }

    /// Fails in a forked child, which has none of the threads that would answer it or release a lock.
    pub(crate) fn check(self) -> Result<()> {
        if self.is_current() {
            return Ok(());
        }
        let message = "this process is a fork of the one that made the cluster";
        Err(Error::new(ErrorKind::HostLost, message)
            .help("make a cluster in the child, or start it with `spawn` and not `fork`"))
    }

    /// What a forked child takes its parent for.
    #[cfg(test)]
    pub(crate) fn parent() -> Self {
        Self(Self::current().0.wrapping_sub(1))
    }
}
