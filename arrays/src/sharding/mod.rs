//! Ways to spread an array over devices.
//!
//! Every sharding cuts each leading axis of an array into blocks, and gives each device one block
//! along each. [`layout`] says how for each kind; the rest is common to all.

mod fit;
mod layout;
mod named;
mod picture;
mod plain;

use std::fmt;
use std::sync::Arc;

use self::layout::Layout;
use self::named::Named;
pub use self::plain::Constructor;
use crate::listed::Listed;
use crate::{Device, DeviceList, Error, MemoryKind, Mesh, PartitionSpec, Region, Result, Shape};

/// A way to spread an array over devices.
///
/// `Display` draws which devices hold which part, and `Debug` is one line. Shardings are equal if
/// they were made the same way; [`is_equivalent`](Self::is_equivalent) compares their effect.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Sharding {
    layout: Arc<Layout>,
    memory_kind: MemoryKind,
}

impl Sharding {
    /// The whole array on one device.
    pub fn single(device: Device) -> Self {
        Self::of(Layout::Single(device.into()))
    }

    /// Splits the first axis as `numpy.array_split` does: if it does not divide evenly, the first
    /// devices get one more row each. It does not fit a scalar.
    pub fn split(devices: DeviceList) -> Self {
        Self::of(Layout::Split(devices))
    }

    /// Splits the first axis into these lengths, one for each device. It fits only an array with
    /// that many rows in all.
    pub fn ragged(devices: DeviceList, lengths: Vec<usize>) -> Result<Self> {
        Layout::ragged(devices, lengths).map(Self::of)
    }

    /// The whole array on each device: a mesh with the one axis `"devices"`, and an empty spec.
    pub fn replicated(devices: DeviceList) -> Self {
        Self::of(Layout::Named(Named::replicated(Mesh::line("devices", devices))))
    }

    /// Splits arrays over `mesh` as `jax.sharding.NamedSharding` does. The spec may name each of
    /// the mesh's axes once.
    pub fn named(mesh: Mesh, spec: PartitionSpec) -> Result<Self> {
        Ok(Self::of(Layout::Named(Named::new(mesh, spec)?)))
    }

    fn of(layout: Layout) -> Self {
        Self { layout: Arc::new(layout), memory_kind: MemoryKind::default() }
    }

    /// Sets JAX's label for where the array is kept.
    #[must_use]
    pub fn with_memory_kind(self, memory_kind: MemoryKind) -> Self {
        Self { memory_kind, ..self }
    }

    /// The devices, in the order of the list or mesh.
    pub fn devices(&self) -> &DeviceList {
        self.layout.devices()
    }

    /// The mesh, unless the sharding is one device or a plain list of devices.
    pub fn mesh(&self) -> Option<&Mesh> {
        self.layout.named().map(|named| &named.mesh)
    }

    /// The partition spec, if there is a mesh.
    pub fn spec(&self) -> Option<&PartitionSpec> {
        self.layout.named().map(|named| &named.spec)
    }

    /// JAX's label for where the array is kept.
    pub fn memory_kind(&self) -> MemoryKind {
        self.memory_kind
    }

    /// How many distinct shards there are. Replicas count once.
    pub fn shard_count(&self) -> usize {
        self.layout.block_counts().iter().product()
    }

    /// Whether every device holds the whole array.
    pub fn is_replicated(&self) -> bool {
        self.shard_count() == 1
    }

    /// Which of the distinct shards `device` holds, in the array's row-major order.
    pub fn shard_number(&self, device: Device) -> Option<usize> {
        let blocks = self.layout.blocks_at(self.devices().position(device)?);
        Some(flat_index(blocks.into_iter().zip(self.layout.block_counts())))
    }

    /// Which of the devices with its [`shard_number`](Self::shard_number) `device` is, from 0.
    pub fn replica_id(&self, device: Device) -> Option<usize> {
        let position = self.devices().position(device)?;
        Some(self.layout.named().map_or(0, |named| named.replica_at(position, |_| true)))
    }

    /// The replica id that JAX reports for `device` in an array of `shape`.
    ///
    /// It differs from [`replica_id`](Self::replica_id) only where a mesh splits an axis of length
    /// zero: the parts of that axis are all `0:0`, so JAX counts them as replicas of each other.
    #[doc(hidden)]
    pub fn replica_id_in(&self, shape: &Shape, device: Device) -> Option<usize> {
        let position = self.devices().position(device)?;
        let has_length = |axis| shape.get(axis) != Some(&0);
        Some(self.layout.named().map_or(0, |named| named.replica_at(position, has_length)))
    }

    /// Checks that an array of `shape` can be sharded this way.
    pub fn check(&self, shape: &Shape) -> Result<()> {
        self.layout.check(shape)
    }

    /// The part of an array of `shape` that `device` holds.
    pub fn region(&self, shape: &Shape, device: Device) -> Result<Region> {
        self.check(shape)?;
        let devices = self.devices();
        match devices.position(device) {
            Some(position) => Ok(self.layout.region_at(shape, position)),
            None => Err(Error::ForeignDevice { device, devices: devices.clone() }),
        }
    }

    /// Whether joining the shards of `devices` along the first axis, in that order, gives the
    /// array: no other axis is split, nothing is replicated, and device `i` holds block `i`.
    #[doc(hidden)]
    pub fn joins_in_order(&self, devices: &DeviceList) -> bool {
        let row_blocks = self.layout.block_counts().first().copied().unwrap_or(1);
        row_blocks == self.devices().len()
            && row_blocks == devices.len()
            && devices.iter().enumerate().all(|(i, &device)| self.shard_number(device) == Some(i))
    }

    /// Whether both shardings fit `shape`, give each device the same part of it, and have the same
    /// memory kind.
    pub fn is_equivalent(&self, other: &Sharding, shape: &Shape) -> bool {
        let agree_on = |&device| self.region(shape, device) == other.region(shape, device);
        self.memory_kind == other.memory_kind
            && self.check(shape).is_ok()
            && (self.layout == other.layout
                || self.devices().same_set(other.devices()) && self.devices().iter().all(agree_on))
    }
}

/// The row-major position of a point, given its index and the size along each axis.
fn flat_index(axes: impl Iterator<Item = (usize, usize)>) -> usize {
    axes.fold(0, |flat, (index, size)| flat * size + index)
}

impl fmt::Debug for Sharding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.layout {
            Layout::Single(devices) => write!(f, "single({})", devices[0])?,
            Layout::Split(devices) => write!(f, "split({devices:?})")?,
            Layout::Ragged { devices, bounds } => {
                let lengths = layout::lengths_between(bounds);
                write!(f, "ragged({devices:?}, lengths [{}])", Listed::at_most(16, &lengths))?;
            }
            Layout::Named(Named { mesh, spec, .. }) => write!(f, "{spec} on {mesh}")?,
        }
        match self.memory_kind {
            MemoryKind::Device => Ok(()),
            kind => write!(f, " in {kind}"),
        }
    }
}
