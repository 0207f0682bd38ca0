//! A limit on what a writable directory holds.
//!
//! A directory is measured before its first change, and each change adds to that figure. Nothing
//! is subtracted: when a change does not fit, the directory is measured again. All of a process's
//! guests share one figure for each directory.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use alongside_protocol::sync::{Mutex, PerProcess};
use cap_primitives::fs::MetadataExt as _;
use rustc_hash::{FxHashMap, FxHashSet};
use rustix::io::{Errno, ReadWriteFlags, pwritev2};

/// What a file, directory or link costs beside its contents, so that empty ones are not free.
const ENTRY_BYTES: u64 = 4096;

/// A file's device and inode.
type Identity = (u64, u64);

static DIRECTORIES: PerProcess<Mutex<FxHashMap<Identity, Weak<SharedUsage>>>> = PerProcess::new();

type SharedUsage = tokio::sync::Mutex<Usage>;

/// One guest's limit for one directory. Its methods block, but for [`hold`](Self::hold).
#[derive(Clone)]
pub(super) struct Quota {
    root: Arc<File>,
    limit_bytes: u64,
    /// Whether the directory is the guest's private /tmp.
    pub(super) is_scratch: bool,
    usage: Arc<SharedUsage>,
}

#[derive(Default)]
pub(super) struct Usage {
    /// At least what the directory holds, once it has been measured.
    bytes: Option<u64>,
    /// The files that guests have open. One that is deleted keeps its room until it is closed.
    open: Vec<Weak<File>>,
}

impl Quota {
    pub(super) fn new(root: Arc<File>, limit_bytes: u64, is_scratch: bool) -> io::Result<Self> {
        let identity = root.metadata().map(|metadata| (metadata.dev(), metadata.ino()))?;
        let mut directories = DIRECTORIES.get().lock();
        let usage = directories.get(&identity).and_then(Weak::upgrade).unwrap_or_else(|| {
            let usage = Arc::default();
            directories.retain(|_, usage| usage.strong_count() > 0);
            directories.insert(identity, Arc::downgrade(&usage));
            usage
        });
        Ok(Self { root, limit_bytes, is_scratch, usage })
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.usage, &other.usage)
    }

    /// Keeps the directory from being measured, which would miss what is being moved.
    pub(super) async fn hold(&self) -> tokio::sync::MutexGuard<'_, Usage> {
        self.usage.lock().await
    }

    /// Takes the room for a new entry.
    pub(super) fn add_entry(&self) -> io::Result<()> {
        self.take(&mut self.usage.blocking_lock(), ENTRY_BYTES)
    }

    /// Writes all of `bytes` at `offset`, or else at the file's end.
    pub(super) fn write(
        &self,
        file: &Arc<File>,
        bytes: &[u8],
        offset: Option<u64>,
    ) -> io::Result<()> {
        let end = |length: u64| offset.unwrap_or(length).saturating_add(bytes.len() as u64);
        self.grow(file, end, || match offset {
            Some(offset) => file.write_all_at(bytes, offset),
            None => append(file, bytes),
        })
    }

    pub(super) fn set_length(&self, file: &Arc<File>, length: u64) -> io::Result<()> {
        self.grow(file, |_| length, || file.set_len(length))
    }

    /// Makes a `change`, after which the file reaches at least to `end`, given its length before.
    fn grow(
        &self,
        file: &Arc<File>,
        end: impl FnOnce(u64) -> u64,
        change: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let mut usage = self.usage.blocking_lock();
        let length = file.metadata()?.len();
        if let growth @ 1.. = end(length).saturating_sub(length) {
            self.take(&mut usage, growth)?;
        }
        change()
    }

    fn take(&self, usage: &mut Usage, wanted: u64) -> io::Result<()> {
        let fits = |used: &u64| used.saturating_add(wanted) <= self.limit_bytes;
        let used = match usage.bytes.filter(fits) {
            Some(used) => used,
            None => measure(&self.root)?.saturating_add(usage.deleted_bytes()),
        };
        usage.bytes = Some(if fits(&used) { used.saturating_add(wanted) } else { used });
        // Wasmtime would hand `EDQUOT` to a guest as an unknown error.
        if fits(&used) { Ok(()) } else { Err(Errno::NOSPC.into()) }
    }
}

impl Usage {
    pub(super) fn add_open(&mut self, file: &Arc<File>) {
        self.open.retain(|known| known.strong_count() > 0);
        self.open.push(Arc::downgrade(file));
    }

    fn deleted_bytes(&self) -> u64 {
        let open = self.open.iter().filter_map(|file| file.upgrade()?.metadata().ok());
        let deleted = open.filter(|metadata| metadata.nlink() == 0);
        let lengths: FxHashMap<_, _> = deleted.map(|file| (file.ino(), file.len())).collect();
        lengths.into_values().fold(0, u64::saturating_add)
    }
}

/// All that lies beneath `root`. Links are not followed, and what goes meanwhile is left out.
fn measure(root: &File) -> io::Result<u64> {
    let (mut bytes, mut unread) = (0_u64, vec![PathBuf::from(".")]);
    let mut linked = FxHashSet::default();
    while let Some(path) = unread.pop() {
        for entry in unless_gone(cap_primitives::fs::read_dir(root, &path))?.into_iter().flatten() {
            let Some(entry) = unless_gone(entry)? else { break };
            let Some(metadata) = unless_gone(entry.metadata())? else { continue };
            if metadata.is_dir() {
                unread.push(path.join(entry.file_name()));
            }
            let is_first_name = metadata.nlink() < 2 || linked.insert(metadata.ino());
            let contents = if metadata.is_file() && is_first_name { metadata.len() } else { 0 };
            bytes = bytes.saturating_add(contents).saturating_add(ENTRY_BYTES);
        }
    }
    Ok(bytes)
}

fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn append(file: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match pwritev2(file, &[io::IoSlice::new(bytes)], 0, ReadWriteFlags::APPEND)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            count => bytes = &bytes[count..],
        }
    }
    Ok(())
}
