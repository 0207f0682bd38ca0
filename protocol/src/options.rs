//! What an object's sandboxes may do.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{ErrorKind, Fault, Origin, StoreUrl};

/// The settings of one object, or of a component's functions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// How long a constructor or method may take.
    pub timeout: Option<Duration>,
    /// How much memory an instance may hold.
    pub memory_limit_bytes: u64,
    /// The directories that it is given, by the path that the guest sees.
    pub directories: BTreeMap<String, Directory>,
    /// Its environment variables.
    pub environment: BTreeMap<String, String>,
    /// Whether an instance is constructed anew once its failure has been reported.
    pub restart: bool,
    /// Whether every call gets an instance of its own.
    pub fresh: bool,
    /// How much each of its writable directories may hold before its writes are refused.
    pub write_quota_bytes: Option<u64>,
    /// How much each instance's private /tmp may hold, if it is to have one.
    pub scratch_bytes: Option<u64>,
    /// The directories in object stores that it is given, by the path that the guest sees.
    pub store_directories: BTreeMap<String, StoreDirectory>,
    /// Each [`Origin`] that it may send HTTP requests to.
    pub http_origins: Vec<String>,
}

/// A directory that a guest is given.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Directory {
    /// Its path on the host's machine.
    pub path: PathBuf,
    /// Whether the guest may change it.
    pub writable: bool,
}

/// A directory in an object store that a guest is given.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StoreDirectory {
    /// Its [`StoreUrl`].
    pub url: String,
    /// Whether the guest may change it.
    pub writable: bool,
}

impl Options {
    /// The highest memory limit: all that 32-bit WebAssembly can address.
    const MAX_MEMORY_LIMIT_BYTES: u64 = 4 << 30;

    /// Where a guest finds its private directory.
    pub const SCRATCH_PATH: &str = "/tmp";

    /// Says what is wrong with these options, if anything is.
    pub fn check(&self) -> Result<(), InvalidOptions> {
        if !(1..=Self::MAX_MEMORY_LIMIT_BYTES).contains(&self.memory_limit_bytes) {
            return Err(InvalidOptions::MemoryLimit(self.memory_limit_bytes));
        }
        if self.timeout == Some(Duration::ZERO) {
            return Err(InvalidOptions::ZeroTimeout);
        }
        for path in self.directories.keys().chain(self.store_directories.keys()) {
            if path.is_empty() || path.contains('\0') {
                return Err(InvalidOptions::GuestPath(path.clone()));
            }
            if self.scratch_bytes.is_some() && Path::new(path) == Path::new(Self::SCRATCH_PATH) {
                return Err(InvalidOptions::ScratchTaken);
            }
        }
        for StoreDirectory { url, writable } in self.store_directories.values() {
            url.parse::<StoreUrl>()?;
            if *writable && self.write_quota_bytes.is_some() {
                return Err(InvalidOptions::QuotaInStore(url.clone()));
            }
        }
        for origin in &self.http_origins {
            origin.parse::<Origin>()?;
        }
        for (name, value) in &self.environment {
            if name.is_empty() || name.contains(['=', '\0']) {
                return Err(InvalidOptions::VariableName(name.clone()));
            }
            if value.contains('\0') {
                return Err(InvalidOptions::VariableValue(name.clone()));
            }
        }
        Ok(())
    }
}

/// What is wrong with some [`Options`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidOptions {
    /// The memory limit is this many bytes.
    #[error("the memory limit must be above 0 and at most 4 GiB, not {0} bytes")]
    MemoryLimit(u64),
    /// The timeout is 0.
    #[error("the timeout must be above 0; leave it unset for no timeout")]
    ZeroTimeout,
    /// A directory has this path in the guest.
    #[error("{0:?} cannot be a directory's path in a guest")]
    GuestPath(String),
    /// A directory is given the path of the private one.
    #[error(
        "the option `scratch` gives the guest its /tmp, so no other directory can have that path"
    )]
    ScratchTaken,
    /// A directory's URL cannot be used.
    #[error("{url:?} cannot be a directory's URL: {why}")]
    StoreUrl {
        /// As it was given.
        url: String,
        /// The rule that it breaks.
        why: &'static str,
    },
    /// There is a quota, and this URL is writable.
    #[error("`write_quota` cannot limit {0:?}; leave it unset, and use the store's own quotas")]
    QuotaInStore(String),
    /// This is given as an origin.
    #[error(
        "{0:?} is not an origin; give only http:// or https://, a host and any port, such as \
         \"https://example.com\""
    )]
    Origin(String),
    /// An environment variable has this name.
    #[error("{0:?} cannot be the name of an environment variable")]
    VariableName(String),
    /// The environment variable with this name has a value that a guest cannot be given.
    #[error("the value of the environment variable {0:?} holds a NUL")]
    VariableValue(String),
}

impl From<InvalidOptions> for Fault {
    fn from(error: InvalidOptions) -> Self {
        Self::new(ErrorKind::InvalidArgument, error.to_string())
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            timeout: None,
            memory_limit_bytes: 1 << 30,
            directories: BTreeMap::new(),
            environment: BTreeMap::new(),
            restart: false,
            fresh: false,
            write_quota_bytes: None,
            scratch_bytes: None,
            store_directories: BTreeMap::new(),
            http_origins: Vec::new(),
        }
    }
}
