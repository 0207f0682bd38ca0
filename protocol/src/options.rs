//! What an object's sandboxes may do.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The settings of one object, or of a component's functions.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
}

/// A directory that a guest is given.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Directory {
    /// Its path on the host's machine.
    pub path: PathBuf,
    /// Whether the guest may change it.
    pub writable: bool,
}

impl Options {
    /// The highest memory limit: all that 32-bit WebAssembly can address.
    pub const MAX_MEMORY_LIMIT_BYTES: u64 = 4 << 30;

    /// Says what is wrong with these options, if anything is.
    pub fn check(&self) -> Result<(), String> {
        let limit = self.memory_limit_bytes;
        if !(1..=Self::MAX_MEMORY_LIMIT_BYTES).contains(&limit) {
            return Err(format!(
                "the memory limit must be above 0 and at most 4 GiB, not {limit} bytes"
            ));
        }
        if self.timeout == Some(Duration::ZERO) {
            return Err("the timeout must be above 0; leave it unset for no timeout".into());
        }
        if let Some(path) = self.directories.keys().find(|it| it.is_empty() || it.contains('\0')) {
            return Err(format!("{path:?} cannot be a directory's path in a guest"));
        }
        for (name, value) in &self.environment {
            if name.is_empty() || name.contains(['=', '\0']) {
                return Err(format!("{name:?} cannot be the name of an environment variable"));
            }
            if value.contains('\0') {
                return Err(format!("the value of the environment variable {name:?} holds a NUL"));
            }
        }
        Ok(())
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
        }
    }
}
