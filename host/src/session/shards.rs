//! The parts of arrays that a device keeps.

use std::sync::Arc;

use alongside_arrays::Device;
use alongside_protocol::sync::Mutex;
use alongside_protocol::{ArrayId, ErrorKind, Fault};
use rustc_hash::FxHashMap;
use tokio::sync::SetOnce;

use crate::limits::Shard;

/// A shard, or the failure of the call that was to make it, or neither yet.
pub(super) type ShardCell = Arc<SetOnce<Result<Shard, Fault>>>;

/// One controller's shards on one device.
pub(super) struct ShardTable {
    device: Device,
    cells: Mutex<FxHashMap<ArrayId, ShardCell>>,
}

impl ShardTable {
    pub(super) fn new(device: Device) -> Self {
        Self { device, cells: Mutex::default() }
    }

    pub(super) fn insert(&self, id: ArrayId, shard: Shard) {
        self.cells.lock().insert(id, Arc::new(SetOnce::new_with(Some(Ok(shard)))));
    }

    /// Makes an empty cell, which later calls can wait for.
    pub(super) fn promise(&self, id: ArrayId) -> ShardCell {
        let cell = ShardCell::default();
        self.cells.lock().insert(id, cell.clone());
        cell
    }

    pub(super) fn get(&self, id: ArrayId) -> Result<ShardCell, Fault> {
        // A controller never names an array that it has deleted, so this one went with an earlier
        // connection.
        self.cells.lock().get(&id).cloned().ok_or_else(|| {
            let device = self.device;
            let message = format!("the array's shard on device {device} was lost with its host");
            Fault::new(ErrorKind::HostLost, message)
        })
    }

    pub(super) fn remove(&self, id: ArrayId) {
        let removed = self.cells.lock().remove(&id);
        drop(removed); // Freeing a large shard takes a while, so not under the lock.
    }

    pub(super) fn clear(&self) {
        let removed = std::mem::take(&mut *self.cells.lock());
        drop(removed);
    }

    pub(super) fn len(&self) -> usize {
        self.cells.lock().len()
    }
}
