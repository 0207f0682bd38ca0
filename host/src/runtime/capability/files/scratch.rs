//! A directory that one instance has to itself, as its /tmp.

use std::collections::hash_map::Entry;
use std::fs::{self, File, FileTimes, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::process;

use rustc_hash::FxHashMap;

/// It is removed when this is dropped.
pub(super) struct Scratch {
    path: PathBuf,
    /// A forked child has this value too, but the directory is not its own.
    process: u32,
}

impl Scratch {
    pub(super) fn new() -> io::Result<Self> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let made = tempfile::Builder::new().prefix("alongside-").permissions(private).tempdir()?;
        Ok(Self { path: made.keep(), process: process::id() })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn is_empty(&self) -> bool {
        fs::read_dir(&self.path).is_ok_and(|mut entries| entries.next().is_none())
    }

    pub(super) async fn remove(self) {
        if fs::remove_dir(&self.path).is_err() {
            _ = tokio::task::spawn_blocking(move || drop(self)).await;
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.process == process::id()
            && let Err(error) = remove(&self.path)
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!(path = ?self.path, %error, "cannot remove an instance's /tmp");
        }
    }
}

/// Copies what one directory holds into an empty one, with its links and times. No link is followed.
pub(super) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let mut directories = vec![(from.to_owned(), to.to_owned())];
    let mut first_names = FxHashMap::default();
    while let Some((from, to)) = directories.pop() {
        let times = fs::metadata(&from)?;
        for entry in fs::read_dir(&from)? {
            let entry = entry?;
            let (metadata, copy) = (entry.metadata()?, to.join(entry.file_name()));
            if metadata.is_dir() {
                fs::create_dir(&copy)?;
                directories.push((entry.path(), copy));
            } else if metadata.is_symlink() {
                symlink(fs::read_link(entry.path())?, copy)?;
            } else {
                match first_names.entry(metadata.ino()) {
                    Entry::Occupied(first) => fs::hard_link(first.get(), copy)?,
                    Entry::Vacant(first) => {
                        fs::copy(entry.path(), &copy)?;
                        set_times(first.insert(copy), &metadata)?;
                    }
                }
            }
        }
        set_times(&to, &times)?;
    }
    Ok(())
}

fn set_times(path: &Path, like: &Metadata) -> io::Result<()> {
    let times = FileTimes::new().set_accessed(like.accessed()?).set_modified(like.modified()?);
    File::open(path)?.set_times(times)
}

/// A guest can nest directories more deeply than `fs::remove_dir_all` has stack or descriptors for.
/// So each is moved up, into a directory of the host's, before it is emptied.
fn remove(root: &Path) -> io::Result<()> {
    if fs::read_dir(root)?.next().is_some() {
        let moved = tempfile::tempdir_in(root)?;
        let (mut unread, mut count) = (vec![root.to_owned()], 0_u64);
        while let Some(directory) = unread.pop() {
            for entry in fs::read_dir(&directory)? {
                let entry = entry?;
                if !entry.file_type()?.is_dir() {
                    fs::remove_file(entry.path())?;
                } else if entry.path() != moved.path() {
                    count += 1;
                    let place = moved.path().join(count.to_string());
                    fs::rename(entry.path(), &place)?;
                    unread.push(place);
                }
            }
        }
        moved.close()?;
    }
    fs::remove_dir(root)
}
