//! Compiled components on disk.
//!
//! An entry is a BLAKE3 checksum of its own name and its code, and then the code. The cache is only
//! ever a shortcut: whatever goes wrong here, the component is compiled instead.

use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use wasmtime::Engine;
use wasmtime::component::Component;

/// Beyond this, the entries that were used least recently are removed.
const CAPACITY_BYTES: u64 = 4 << 30;

const EXTENSION: &str = "cwasm";

pub(super) struct Cache {
    directory: PathBuf,
    engine: Engine,
    engine_hash: u64,
}

impl Cache {
    pub(super) fn open(root: &Path, engine: &Engine) -> Option<Self> {
        let directory = root.join("compiled");
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&directory);
        if let Err(error) = made.and_then(|()| check_private(&fs::metadata(&directory)?)) {
            tracing::warn!(?directory, %error, "compiled components will not be cached");
            return None;
        }
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Some(Self { directory, engine: engine.clone(), engine_hash: hasher.finish() })
    }

    /// Processes that want the same component at once take turns, so that only one compiles it.
    pub(super) fn get_or_compile<E>(
        &self,
        source: blake3::Hash,
        compile: impl FnOnce() -> Result<Component, E>,
    ) -> Result<Component, E> {
        if let Some(component) = self.get(source) {
            return Ok(component);
        }
        let path = self.directory.join(self.name(source)).with_extension("lock");
        let lock = File::create(&path).ok();
        let waited =
            lock.as_ref().is_some_and(|lock| lock.try_lock().is_err() && lock.lock().is_ok());
        let compiled = match waited.then(|| self.get(source)).flatten() {
            Some(component) => Ok(component),
            None => compile().inspect(|component| self.put(source, component)),
        };
        _ = fs::remove_file(path);
        // Closing it is not enough, since a forked child may share the descriptor.
        _ = lock.map(|lock| lock.unlock());
        compiled
    }

    fn get(&self, source: blake3::Hash) -> Option<Component> {
        let name = self.name(source);
        let mut file = File::open(self.directory.join(&name)).ok()?;
        let component = self.read(&name, &mut file).inspect_err(|error| {
            tracing::warn!(entry = name, %error, "a cached component is unusable; compiling it again");
        });
        _ = file.set_modified(SystemTime::now());
        component.ok()
    }

    fn put(&self, source: blake3::Hash, component: &Component) {
        if let Err(error) = self.write(&self.name(source), component) {
            tracing::warn!(directory = ?self.directory, %error, "cannot cache a compiled component");
        }
    }

    fn name(&self, source: blake3::Hash) -> String {
        format!("{source}-{:016x}.{EXTENSION}", self.engine_hash)
    }

    fn read(&self, name: &str, file: &mut File) -> wasmtime::Result<Component> {
        check_private(&file.metadata()?)?;
        let mut entry = Vec::new();
        file.read_to_end(&mut entry)?;
        let code = match entry.split_first_chunk::<{ blake3::OUT_LEN }>() {
            Some((stored, code)) if checksum(name, code) == *stored => code,
            _ => wasmtime::bail!("its checksum does not match"),
        };
        // SAFETY: `deserialize` needs bytes that `serialize` made. Only this user can have written
        // the file, the checksum shows that it is whole, and it has been copied out of the file, so
        // it cannot change now. Wasmtime itself refuses code from an incompatible engine.
        unsafe { Component::deserialize(&self.engine, code) }
    }

    fn write(&self, name: &str, component: &Component) -> wasmtime::Result<()> {
        let code = component.serialize()?;
        let mut file = tempfile::NamedTempFile::new_in(&self.directory)?;
        file.write_all(checksum(name, &code).as_bytes())?;
        file.write_all(&code)?;
        file.persist(self.directory.join(name))?;
        Ok(evict(&self.directory, CAPACITY_BYTES)?)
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
