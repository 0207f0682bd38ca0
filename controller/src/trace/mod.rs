//! Timelines of calls, in the Chrome trace format.
//!
//! | Module | Its part |
//! |---|---|
//! | `recorder` | notes each request as it is sent, and asks its host for the times |
//! | `exchange` | what is kept of one request and its answer |
//! | `offsets` | turns hosts' times into the controller's |
//! | `stages` | works out when each device waited, constructed and ran |
//! | `chrome` | lays those stages out on tracks, and writes the file |
//!
//! Only the first two do anything before a trace ends.

mod chrome;
mod exchange;
mod offsets;
mod recorder;
mod stages;

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

pub(crate) use self::exchange::call_name;
use self::recorder::{MAX_ENTRIES, Recording};
pub(crate) use self::recorder::{is_on, name_call, record};
use crate::process::Process;
use crate::{Error, Result};

/// Records the calls that this process sends, to any cluster, until it is finished or dropped.
///
/// Several may be open at once, and each then gets every call.
#[derive(Debug)]
#[must_use = "nothing is written until it is finished"]
pub struct Trace {
    id: u64,
    path: PathBuf,
    file: File,
    process: Process,
}

impl Trace {
    /// Starts to record. The file is made now, so that a bad path fails before the work is done.
    /// A file that exists keeps its content until [`finish`](Self::finish).
    pub fn start(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref().to_owned();
        let file = create(&path).map_err(|error| unwritable(&path, &error))?;
        Ok(Self { id: recorder::start(), path, file, process: Process::current() })
    }

    /// Writes the file, without waiting for any call. It gives a warning for each thing that the
    /// timeline lacks.
    pub fn finish(self) -> Result<Vec<String>> {
        // A forked child has no recording, and leaves the file to its parent.
        let Some(recording) = recorder::stop(self.id) else { return Ok(Vec::new()) };
        let mut file = BufWriter::new(&self.file);
        empty(&self.file)
            .and_then(|()| chrome::write(&mut file, &stages::of(&recording), recording.started))
            .and_then(|()| file.flush())
            .map_err(|error| unwritable(&self.path, &error))?;
        Ok(warnings(&recording))
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        if self.process.is_current() {
            recorder::stop(self.id);
            // Closing the file is not enough, as a forked child may still have it open.
            _ = self.file.unlock();
        }
    }
}

/// Opens the file, unless another trace has it: the two would mix their text.
fn create(path: &Path) -> io::Result<File> {
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    // Where the file system has no locks, the trace goes on without one.
    if file.metadata()?.is_file() && matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
        return Err(io::Error::other("another trace is using that file; give each its own"));
    }
    Ok(file)
}

/// A pipe or a device has no length to set.
fn empty(file: &File) -> io::Result<()> {
    if file.metadata()?.is_file() { file.set_len(0) } else { Ok(()) }
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error::io(format_args!("cannot write the trace to {}", path.display()), error)
}

fn warnings(recording: &Recording) -> Vec<String> {
    let untimed = recording.exchanges.iter().filter(|exchange| exchange.host_is_too_old());
    let hosts: BTreeSet<_> = untimed.map(|exchange| exchange.host.name()).collect();
    let too_old = hosts.into_iter().map(|host| {
        format!(
            "the host at {host} speaks version 1 of the protocol, so the trace shows only when its \
             calls were sent and answered; upgrade the host to see each device's own times"
        )
    });
    let full = recording.is_full.then(|| {
        format!(
            "the trace holds only the first {MAX_ENTRIES} calls and transfers, counted once for \
             each device; trace a shorter part of the program"
        )
    });
    too_old.chain(full).collect()
}
