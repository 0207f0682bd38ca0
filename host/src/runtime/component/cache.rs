//! Compiled components on disk.
//!
//! An entry is a BLAKE3 checksum of its own name and its code, and then the code. The cache is only
//! ever a shortcut: whatever goes wrong here, the component is compiled instead.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use alongside_protocol::Fault;
use wasmtime::Engine;

use super::Wanted;
use super::compile::engine_hash;

/// Beyond this, the entries that were used least recently are removed.
const CAPACITY_BYTES: u64 = 4 << 30;

const EXTENSION: &str = "cwasm";

pub(super) struct Cache {
    directory: PathBuf,
}

impl Cache {
    pub(super) fn open(root: &Path) -> Option<Self> {
        let directory = root.join("compiled");
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&directory);
        if let Err(error) = made.and_then(|()| check_private(&fs::metadata(&directory)?)) {
            tracing::warn!(?directory, %error, "compiled components will not be cached");
            return None;
        }
        Some(Self { directory })
    }

    /// Processes that want the same component at once take turns, so that only one compiles it.
    pub(super) fn get_or_compile(
        &self,
        engine: &Engine,
        source: blake3::Hash,
        wanted: Wanted<'_>,
        compile: impl FnOnce() -> Result<Vec<u8>, Fault>,
    ) -> Result<Vec<u8>, Fault> {
        let name = format!("{source}-{:016x}.{EXTENSION}", engine_hash(engine));
        if let Some(code) = self.get(&name) {
            return Ok(code);
        }
        let path = self.directory.join(&name).with_extension("lock");
        let lock = File::create(&path).ok();
        let is_taken =
            || matches!(lock.as_ref().map(File::try_lock), Some(Err(TryLockError::WouldBlock)));
        let waited = is_taken();
        wanted.wait_for(|| (!is_taken()).then_some(()))?;
        let compiled = match waited.then(|| self.get(&name)).flatten() {
            Some(code) => Ok(code),
            None => compile().inspect(|code| self.put(&name, code)),
        };
        _ = fs::remove_file(path);
        // Closing it is not enough, since a forked child may share the descriptor.
        _ = lock.map(|lock| lock.unlock());
        compiled
    }

    fn get(&self, name: &str) -> Option<Vec<u8>> {
        let mut file = File::open(self.directory.join(name)).ok()?;
        let code = read(name, &mut file).inspect_err(|error| {
            tracing::warn!(entry = name, %error, "a cached component is unusable; compiling it again");
        });
        _ = file.set_modified(SystemTime::now());
        code.ok()
    }

    fn put(&self, name: &str, code: &[u8]) {
        if let Err(error) = self.write(name, code) {
            tracing::warn!(directory = ?self.directory, %error, "cannot cache a compiled component");
        }
    }

    fn write(&self, name: &str, code: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.directory)?;
        file.write_all(checksum(name, code).as_bytes())?;
        file.write_all(code)?;
        file.persist(self.directory.join(name))?;
        evict(&self.directory, CAPACITY_BYTES)
    }
}

/// The code is copied out of the file before it is checked, so it cannot change afterwards.
fn read(name: &str, file: &mut File) -> io::Result<Vec<u8>> {
    check_private(&file.metadata()?)?;
    let (mut stored, mut code) = ([0; blake3::OUT_LEN], Vec::new());
    file.read_exact(&mut stored)?;
    file.read_to_end(&mut code)?;
    match checksum(name, &code) == stored {
        true => Ok(code),
        false => Err(io::Error::other("its checksum does not match")),
    }
}

fn checksum(name: &str, code: &[u8]) -> blake3::Hash {
    blake3::Hasher::new().update(name.as_bytes()).update(code).finalize()
}

fn check_private(metadata: &fs::Metadata) -> io::Result<()> {
    if metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0 {
        Ok(())
    } else {
        Err(io::Error::other("another user can write to it"))
    }
}

fn evict(directory: &Path, capacity_bytes: u64) -> io::Result<()> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(directory)?.flatten() {
        if entry.path().extension().is_some_and(|extension| extension == EXTENSION)
            && let Ok(metadata) = entry.metadata()
        {
            entries.push((metadata.modified()?, metadata.len(), entry.path()));
        }
    }
    entries.sort();
    let mut kept_bytes = 0;
    for (_, size, path) in entries.into_iter().rev() {
        kept_bytes += size;
        if kept_bytes > capacity_bytes {
            _ = fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_full_cache_loses_its_least_recently_used_entries_and_nothing_else() {
        let directory = tempfile::tempdir().unwrap();
        let names = ["notes.txt", "old.cwasm", "newer.cwasm", "newest.cwasm"];
        for (name, seconds) in names.into_iter().zip(1..) {
            let mut file = File::create(directory.path().join(name)).unwrap();
            file.write_all(&[0; 10]).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
        }
        evict(directory.path(), 25).unwrap();
        assert_eq!(
            names.map(|name| directory.path().join(name).exists()),
            [true, false, true, true]
        );
    }
}
