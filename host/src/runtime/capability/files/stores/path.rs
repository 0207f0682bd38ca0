//! Following a guest's path as a file system does, where a file has nothing beneath it.
//!
//! A store would take `file/key` for a key like any other, and its text alone would make `file/`,
//! `file/.` and `file/../file` all mean the file.

use std::iter;

use object_store::path::Path;
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use super::place::Place;
use super::tree::Entry;

impl Place {
    /// As [`Self::join`], but what comes before each `..`, or a last `.`, must be a directory.
    pub(super) async fn follow(&self, path: &str) -> FsResult<Self> {
        let place = self.join(path)?;
        let path = path.trim_end_matches('/');
        let mut start = 0;
        for name in path.split('/') {
            if start > 0 && (name == ".." || &path[start..] == ".") {
                self.join(&path[..start])?.entry().await?;
            }
            start += name.len() + 1;
        }
        Ok(place)
    }

    /// Fails if a name on the way here is a file.
    ///
    /// A guest that reads one directory's files pays for this once: for a key that `is_found`, the
    /// latest answer is taken to hold still.
    pub(super) async fn check_parents(&self, is_found: bool) -> FsResult<()> {
        let mount = &self.mount;
        let latest = mount.checked.lock().clone().filter(|_| is_found);
        let parents = iter::successors(self.parent(), Self::parent);
        let is_known = |key: &Path| {
            latest.as_ref().is_some_and(|latest| latest.prefix_matches(key)) || mount.keeps(key)
        };
        for parent in parents.take_while(|parent| !parent.is_root() && !is_known(&parent.key)) {
            let is_file = parent.finished().is_err()
                || match parent.head().await? {
                    Some(_) => matches!(parent.lookup().await?, Some(Entry::File(_))),
                    None => false,
                };
            if is_file {
                return Err(ErrorCode::NotDirectory.into());
            }
        }
        if is_found {
            *mount.checked.lock() = self.key.parent();
        }
        Ok(())
    }

    fn parent(&self) -> Option<Self> {
        let key = self.key.parent().filter(|_| !self.is_root())?;
        Some(Self { mount: self.mount.clone(), key, must_be_directory: false })
    }
}
