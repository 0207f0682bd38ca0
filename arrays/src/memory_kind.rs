//! JAX's labels for where an array is kept.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::find_by_name;
use crate::{Error, Result};

/// JAX's label for where an array is kept. Shards are in host memory whatever it says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MemoryKind {
    /// `device`: the accelerator's own memory.
    #[default]
    Device,
    /// `pinned_host`: host memory that is never paged out.
    PinnedHost,
    /// `unpinned_host`: ordinary host memory.
    UnpinnedHost,
}

impl MemoryKind {
    fn name(self) -> &'static str {
        match self {
            Self::Device => "device",
            Self::PinnedHost => "pinned_host",
            Self::UnpinnedHost => "unpinned_host",
        }
    }
}

impl fmt::Display for MemoryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for MemoryKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let all = [Self::Device, Self::PinnedHost, Self::UnpinnedHost];
        find_by_name("memory kind", &all, Self::name, name)
    }
}
