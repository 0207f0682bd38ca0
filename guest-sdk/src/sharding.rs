//! How an array is spread over devices.

use std::ops::Range;

use crate::bindings::arrays;
use crate::{Error, Mesh};

/// A way to spread an array over devices. Only a host makes one.
#[derive(Debug)]
pub struct Sharding(pub(crate) arrays::Sharding);

impl Clone for Sharding {
    fn clone(&self) -> Self {
        Self(self.0.duplicate())
    }
}

impl Sharding {
    /// The ids of the devices, in the sharding's order.
    pub fn devices(&self) -> Vec<u32> {
        self.0.devices()
    }

    /// The mesh, unless the sharding is one device or a plain list of devices.
    pub fn mesh(&self) -> Option<Mesh> {
        self.0.mesh().map(Mesh)
    }

    /// For each leading axis of an array, the mesh axes that split it. Empty without a mesh.
    pub fn spec(&self) -> Vec<Vec<String>> {
        self.0.spec()
    }

    /// Where JAX would keep the array.
    pub fn memory_kind(&self) -> MemoryKind {
        match self.0.memory_kind() {
            arrays::MemoryKind::Device => MemoryKind::Device,
            arrays::MemoryKind::PinnedHost => MemoryKind::PinnedHost,
            arrays::MemoryKind::UnpinnedHost => MemoryKind::UnpinnedHost,
        }
    }

    /// How many distinct shards there are. Replicas count once.
    pub fn shard_count(&self) -> u32 {
        self.0.shard_count()
    }

    /// Which of the distinct shards this device holds, in the array's row-major order, if it is
    /// one of the devices.
    pub fn shard_number(&self) -> Option<u32> {
        self.0.shard_number()
    }

    /// Which of the devices that hold this device's shard this one is, from 0.
    pub fn replica_id(&self) -> Option<u32> {
        self.0.replica()
    }

    /// The indices along each axis that this device would hold of an array of this shape.
    ///
    /// # Errors
    ///
    /// If the sharding cannot split that shape, or this device is not one of its devices.
    pub fn region(&self, shape: &[u64]) -> Result<Vec<Range<u64>>, Error> {
        let spans = self.0.region(shape).map_err(Error)?;
        Ok(spans.into_iter().map(|span| span.start..span.stop).collect())
    }
}

/// JAX's label for where an array is kept. Shards are in host memory whatever it says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// The accelerator's own memory.
    Device,
    /// Page-locked host memory.
    PinnedHost,
    /// Ordinary host memory.
    UnpinnedHost,
}
