//! The guests' share of the process's file descriptors.
//!
//! The system limits a process, so the count covers all of its hosts. The other half is left for
//! the program that they are embedded in.

use std::fs::File;
use std::sync::{Arc, Weak};

use alongside_protocol::sync::{Mutex, PerProcess};
use alongside_protocol::{ErrorKind, Fault};
use rustix::process::{Resource, getrlimit};

/// Something for each descriptor, which lives as long as that is open. A stream or an operation
/// under way can keep a file open after its handle is dropped, so only the file itself can tell.
static HOLDERS: PerProcess<Mutex<Vec<Weak<dyn Send + Sync>>>> = PerProcess::new();

/// Room for one descriptor, given back when dropped.
pub(crate) struct Reservation {
    _holder: Arc<()>,
}

impl Reservation {
    /// Fails with an error of this kind if the share is used up.
    pub(crate) fn new(kind: ErrorKind) -> Result<Self, Fault> {
        // Read each time, as programs raise it while they run.
        let share = getrlimit(Resource::Nofile).current.map_or(u64::MAX, |limit| limit / 2);
        let mut holders = HOLDERS.get().lock();
        let full = |holders: &[_]| holders.len() as u64 >= share;
        if full(&holders) {
            forget_closed(&mut holders);
        }
        if full(&holders) {
            let message = format!(
                "all guests together may have {share} files and directories open, which is half of \
                 the process's limit; close some objects, or raise `ulimit -n`"
            );
            return Err(Fault::new(kind, message));
        }
        let holder = Arc::new(());
        record(&mut holders, &holder);
        Ok(Self { _holder: holder })
    }

    /// Keeps the room until `file` is closed.
    pub(super) fn keep_for(self, file: &Arc<File>) {
        let mut holders = HOLDERS.get().lock();
        drop(self);
        record(&mut holders, file);
    }
}

fn record(holders: &mut Vec<Weak<dyn Send + Sync>>, holder: &Arc<impl Send + Sync + 'static>) {
    if holders.len() == holders.capacity() {
        forget_closed(holders);
        // So that as many records as there are can be added before the next sweep.
        holders.reserve(holders.len());
    }
    holders.push(Arc::downgrade(holder) as _);
}

fn forget_closed(holders: &mut Vec<Weak<dyn Send + Sync>>) {
    holders.retain(|holder| holder.strong_count() > 0);
}
