//! What a guest may do.

use std::path::{self, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use alongside_protocol::{self as protocol, Directory, StoreDirectory, StoreUrl};

use crate::{Error, Result};

/// Limits and permissions, for [`Class::with_options`](crate::Class::with_options) and
/// [`Component::with_options`](crate::Component::with_options).
///
/// By default a guest has clocks, random numbers, 1 GiB of memory and all the time that it wants,
/// and no files, network, environment or standard input.
///
/// ```
/// # use std::time::Duration;
/// let options = alongside::Options::new()
///     .timeout(Duration::from_secs(2))
///     .memory_limit_bytes(64 << 20)
///     .read_dir("/data", "corpus/train");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Options(Arc<protocol::Options>);

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// How long the constructor, and each call, may run, sleep and do I/O.
    ///
    /// Compiling, transfer, and waiting for inputs or behind other guests do not count. A
    /// destructor gets 5 s whatever this says.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.with(|options| options.timeout = Some(timeout))
    }

    /// How much each instance may hold, up to 4 GiB: its memories, tables and handles, and the
    /// tensors that it has made and not yet returned.
    pub fn memory_limit_bytes(self, bytes: u64) -> Self {
        self.with(|options| options.memory_limit_bytes = bytes)
    }

    /// Lets the guest read the directory `host_path`, on its host's machine, as `guest_path`.
    ///
    /// A relative `host_path` starts from this process's current directory. With the feature
    /// `object-stores` it may be a URL instead: `s3://bucket/prefix`, `gs://…` or `az://…`. The host
    /// takes the credentials from its own environment.
    pub fn read_dir(self, guest_path: impl Into<String>, host_path: impl Into<PathBuf>) -> Self {
        self.directory(guest_path.into(), host_path.into(), false)
    }

    /// As [`read_dir`](Self::read_dir), and lets the guest change what is in it. Under a URL, a
    /// file is written from start to end, and appears when it is closed.
    pub fn write_dir(self, guest_path: impl Into<String>, host_path: impl Into<PathBuf>) -> Self {
        self.directory(guest_path.into(), host_path.into(), true)
    }

    /// How much each writable directory may hold, with all that was there before or that other
    /// objects put there. A write beyond that fails in the guest, as on a full disk.
    pub fn write_quota_bytes(self, bytes: u64) -> Self {
        self.with(|options| options.write_quota_bytes = Some(bytes))
    }

    /// Gives each instance a /tmp of its own, which may hold this much. It is removed with the
    /// instance, and copied by a [fork](crate::Object::fork).
    pub fn scratch_bytes(self, bytes: u64) -> Self {
        self.with(|options| options.scratch_bytes = Some(bytes))
    }

    /// Lets the guest send HTTP requests to an origin, such as `https://example.com`. An embedded
    /// host needs the feature `http`.
    pub fn http(self, origin: impl Into<String>) -> Self {
        self.with(|options| options.http_origins.push(origin.into()))
    }

    /// Sets an environment variable.
    pub fn env(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.with(|options| _ = options.environment.insert(name.into(), value.into()))
    }

    /// Whether a poisoned instance is constructed anew, by the first call that is submitted after
    /// its failure was reported. Calls that were already waiting still fail.
    pub fn restart(self, restart: bool) -> Self {
        self.with(|options| options.restart = restart)
    }

    /// Whether every call gets a new instance, which is destroyed before the call returns.
    pub fn fresh(self, fresh: bool) -> Self {
        self.with(|options| options.fresh = fresh)
    }

    pub(crate) fn checked(&self) -> Result<Arc<protocol::Options>> {
        self.0.check().map_err(|why| Error::invalid(why.to_string()))?;
        Ok(self.0.clone())
    }

    fn directory(self, guest_path: String, given: PathBuf, writable: bool) -> Self {
        self.with(|options| {
            options.directories.remove(&guest_path);
            options.store_directories.remove(&guest_path);
            if let Some(url) = StoreUrl::text_of(&given).map(str::to_owned) {
                options.store_directories.insert(guest_path, StoreDirectory { url, writable });
            } else {
                let path = path::absolute(&given).unwrap_or(given);
                options.directories.insert(guest_path, Directory { path, writable });
            }
        })
    }

    fn with(mut self, change: impl FnOnce(&mut protocol::Options)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }
}
