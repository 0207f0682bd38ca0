//! An array's hold on its shards, and what has been read of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use alongside_arrays::{DeviceList, Tensor};
use alongside_protocol::{ArrayId, ErrorKind, Notice};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::cluster::Core;
use crate::fork::Process;
use crate::{Error, Result};

/// Keeps shards on their devices. Dropping it frees them.
pub(crate) struct Lease {
    pub(crate) cluster: Arc<Core>,
    pub(crate) id: ArrayId,
    devices: DeviceList,
}

/// What all handles to an array share.
pub(crate) struct Storage {
    /// `None` once the array has been deleted. A forked child never takes this lock, which may
    /// belong to a thread that it does not have.
    contents: Mutex<Option<Contents>>,
    deleted: AtomicBool,
    process: Process,
}

pub(super) struct Contents {
    pub(super) lease: Arc<Lease>,
    /// The whole value, once it has been read.
    pub(super) whole: Option<Tensor>,
    /// Until then, the distinct shards that have been seen, by their number.
    pub(super) pieces: FxHashMap<usize, Tensor>,
}

impl Storage {
    pub(crate) fn new(cluster: &Arc<Core>, id: ArrayId, devices: &DeviceList) -> Arc<Self> {
        let lease = Lease { cluster: cluster.clone(), id, devices: devices.clone() };
        Self::holding(Arc::new(lease))
    }

    /// Storage that keeps these shards, whatever becomes of the array that they came from.
    pub(super) fn holding(lease: Arc<Lease>) -> Arc<Self> {
        let process = lease.cluster.hosts.process;
        Self::of(Some(lease), process)
    }

    /// Storage for another array with the same shards, which is deleted on its own.
    pub(crate) fn share(&self) -> Arc<Self> {
        Self::of(self.lease().ok(), self.process)
    }

    pub(crate) fn lease(&self) -> Result<Arc<Lease>> {
        self.with(|contents| contents.lease.clone())
    }

    pub(super) fn with<T>(&self, act: impl FnOnce(&mut Contents) -> T) -> Result<T> {
        self.process.check()?;
        let mut contents = self.contents.lock();
        contents
            .as_mut()
            .map(act)
            .ok_or_else(|| Error::new(ErrorKind::Deleted, "the array has been deleted"))
    }

    pub(super) fn delete(&self) {
        if self.process.is_current() {
            self.deleted.store(true, Relaxed);
            let contents = self.contents.lock().take();
            drop(contents); // Freeing large shards takes a while, so not under the lock.
        }
    }

    pub(super) fn is_deleted(&self) -> bool {
        self.deleted.load(Relaxed)
    }

    fn of(lease: Option<Arc<Lease>>, process: Process) -> Arc<Self> {
        let deleted = AtomicBool::new(lease.is_none());
        let contents =
            lease.map(|lease| Contents { lease, whole: None, pieces: FxHashMap::default() });
        Arc::new(Self { contents: Mutex::new(contents), deleted, process })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.cluster.hosts.notify(&self.devices, |devices| Notice::Delete(self.id, devices));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forked_child_does_not_wait_for_a_lock_that_it_inherited() {
        let storage = Storage::of(None, Process::parent());
        let _held = storage.contents.lock();
        assert_eq!(storage.lease().err().map(|it| it.kind()), Some(ErrorKind::HostLost));
        storage.delete();
        assert!(storage.is_deleted());
    }
}
