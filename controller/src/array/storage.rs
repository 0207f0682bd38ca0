//! An array's hold on its shards, and what has been read of them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use alongside_arrays::{DeviceList, Tensor};
use alongside_protocol::sync::Mutex;
use alongside_protocol::{ArrayId, ErrorKind, Notice};
use rustc_hash::FxHashMap;

use crate::cluster::ClusterState;
use crate::process::Process;
use crate::{Error, Result};

/// Keeps shards on their devices. Dropping it frees them.
pub(crate) struct DeviceShards {
    pub(crate) cluster: Arc<ClusterState>,
    pub(crate) id: ArrayId,
    devices: DeviceList,
    /// See [`Spec::with_label`](alongside_arrays::Spec::with_label).
    pub(crate) label: OnceLock<Arc<str>>,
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
    pub(super) device_shards: Arc<DeviceShards>,
    /// The whole value, once it has been read.
    pub(super) whole: Option<Tensor>,
    /// Until then, the distinct shards that have been seen, by their number.
    pub(super) pieces: FxHashMap<usize, Tensor>,
}

impl Storage {
    pub(crate) fn new(cluster: &Arc<ClusterState>, id: ArrayId, devices: &DeviceList) -> Arc<Self> {
        let device_shards = DeviceShards {
            cluster: cluster.clone(),
            id,
            devices: devices.clone(),
            label: OnceLock::new(),
        };
        Self::holding(Arc::new(device_shards))
    }

    /// Storage that keeps these shards, whatever becomes of the array that they came from.
    pub(super) fn holding(device_shards: Arc<DeviceShards>) -> Arc<Self> {
        let process = device_shards.cluster.hosts.process;
        Self::of(Some(device_shards), process)
    }

    /// Storage for another array with the same shards, which is deleted on its own.
    pub(crate) fn share(&self) -> Arc<Self> {
        Self::of(self.device_shards().ok(), self.process)
    }

    pub(crate) fn device_shards(&self) -> Result<Arc<DeviceShards>> {
        self.with(|contents| contents.device_shards.clone())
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

    fn of(device_shards: Option<Arc<DeviceShards>>, process: Process) -> Arc<Self> {
        let deleted = AtomicBool::new(device_shards.is_none());
        let contents = device_shards.map(|device_shards| Contents {
            device_shards,
            whole: None,
            pieces: FxHashMap::default(),
        });
        Arc::new(Self { contents: Mutex::new(contents), deleted, process })
    }
}

impl Drop for DeviceShards {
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
        assert_eq!(
            storage.device_shards().err().map(|error| error.kind()),
            Some(ErrorKind::HostLost)
        );
        storage.delete();
        assert!(storage.is_deleted());
    }
}
