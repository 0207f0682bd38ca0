//! An object's state on all of its devices.
//!
//! `taking` gets it from the devices and `restoring` gives it back. `format` makes bytes of it, and
//! `file` keeps those on disk.

mod file;
mod format;
mod restoring;
mod taking;

use std::fmt;
use std::path::Path;

use bytes::Bytes;

pub use self::format::encode as pieces;
pub(crate) use self::restoring::Restoring;
pub(crate) use self::taking::{check_covered, labelled};
pub use self::taking::{from_parts, from_result};
use crate::{Class, Error, Result};

/// The state of each of an object's instances, from [`Object::snapshot`](crate::Object::snapshot).
/// [`Class::restore`] makes a new object of it, in this cluster or any other.
///
/// It holds no options and no device ids. Clones share the states.
///
/// ```
/// # let cluster = alongside::Cluster::local(2)?;
/// let class = cluster.load("example:counter")?.class("counter")?;
/// let counter = class.create((5,))?.on(cluster.devices());
/// let saved = counter.snapshot().wait()?;
/// let fork = class.restore(&saved)?.on(cluster.devices());
/// assert_eq!(fork.call::<Vec<i32>>("add", (1,)).wait()?, [6, 6]);
/// # Ok::<(), alongside::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Snapshot {
    class: String,
    /// In the order of their devices. There is at least one.
    states: Vec<Bytes>,
}

impl Snapshot {
    /// The name of its class in WIT, without the interface.
    pub fn class(&self) -> &str {
        &self.class
    }

    /// How many devices it was taken on.
    pub fn device_count(&self) -> usize {
        self.states.len()
    }

    /// The snapshot in its format, which every later release reads.
    pub fn to_bytes(&self) -> Vec<u8> {
        format::encode(self).concat()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave. One that is truncated, corrupted or of a newer
    /// format is an `invalid-argument` error that says which.
    pub fn from_bytes(bytes: impl Into<Bytes>) -> Result<Self> {
        format::decode(bytes.into())
    }

    /// Writes it to a file, atomically: whatever happens, `path` holds either all of this snapshot
    /// or what it held before. It blocks until the data is on disk.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        file::replace(path, &format::encode(self)).map_err(|error| {
            Error::io("cannot write the snapshot", &error).prefixed(path.display())
        })
    }

    /// Reads a file that holds a snapshot, with the checks of [`from_bytes`](Self::from_bytes).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        file::read(path).and_then(Self::from_bytes).map_err(|error| error.prefixed(path.display()))
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes: Vec<_> = self.states.iter().map(Bytes::len).collect();
        f.debug_struct("Snapshot").field("class", &self.class).field("state_bytes", &sizes).finish()
    }
}

/// The error for a class that has not opted in.
fn unsupported(class: &Class) -> Error {
    Error::invalid(format!("`{}` cannot be snapshotted or restored", class.signature().name)).help(
        "derive serde's `Serialize` and `Deserialize` on a Rust class, or export both \
         `alongside-save` and `alongside-restore`",
    )
}
