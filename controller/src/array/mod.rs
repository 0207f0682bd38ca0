//! Arrays that stay on their devices.

mod put;
mod read;
mod storage;

use std::fmt;
use std::sync::Arc;

use alongside_arrays::{DType, Device, Region, Shape, Sharding, Spec, handoff};
use alongside_protocol::Layout;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tokio::sync::SetOnce;

pub use self::put::ArraySource;
pub(crate) use self::storage::{DeviceShards, Storage};
use crate::Result;
use crate::value::{self, Unportable};

/// How the call that promised an array ended.
pub(crate) type Readiness = SetOnce<Result<()>>;

/// An immutable array, whose shards are kept on devices.
///
/// Clones are handles to the same array. Its shards are freed by [`delete`](Self::delete), or when
/// the last handle goes. It displays as a picture of which device holds what.
#[derive(Clone)]
pub struct Array {
    dtype: DType,
    layout: Arc<Layout>,
    storage: Arc<Storage>,
    /// For an array that was handed out before it was made.
    readiness: Option<Arc<Readiness>>,
}

/// One device's part of an [`Array`].
#[derive(Clone, Debug)]
pub struct Shard {
    array: Array,
    device: Device,
    index: Region,
    replica_id: usize,
}

impl Array {
    pub(crate) fn new(
        dtype: DType,
        layout: Layout,
        storage: Arc<Storage>,
        readiness: Option<Arc<Readiness>>,
    ) -> Self {
        Self { dtype, layout: Arc::new(layout), storage, readiness }
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis of the whole array.
    pub fn shape(&self) -> &Shape {
        &self.layout.shape
    }

    /// How many elements it has.
    pub fn size(&self) -> usize {
        self.shape().size()
    }

    /// How many axes it has.
    pub fn ndim(&self) -> usize {
        self.shape().len()
    }

    /// JAX's flag for an array that was made from a bare Python number.
    pub fn weak_type(&self) -> bool {
        self.layout.weak_type
    }

    /// Which device holds what.
    pub fn sharding(&self) -> &Sharding {
        &self.layout.sharding
    }

    /// All about it but its data.
    pub fn spec(&self) -> Spec {
        let spec = Spec::new(self.dtype, self.shape().clone()).with_weak_type(self.weak_type());
        // An array's sharding fits its shape, so the second of these is never needed.
        spec.clone().with_sharding(self.sharding().clone()).unwrap_or(spec)
    }

    /// What a binding takes it for, as in [`Spec::with_label`], unless it has been deleted.
    #[doc(hidden)]
    pub fn label(&self) -> Option<Arc<str>> {
        self.storage.device_shards().ok()?.label.get().cloned()
    }

    /// Gives a new array its [`label`](Self::label).
    #[doc(hidden)]
    #[must_use]
    pub fn labelled(self, label: Option<&Arc<str>>) -> Self {
        if let Some(label) = label
            && let Ok(device_shards) = self.storage.device_shards()
        {
            device_shards.label.get_or_init(|| label.clone());
        }
        self
    }

    /// Each device's part, in the sharding's order. No data is fetched until it is asked for.
    pub fn shards(&self) -> Vec<Shard> {
        let shard = |&device: &Device| {
            let index = self.sharding().region(self.shape(), device).ok()?;
            Some(Shard {
                array: self.clone(),
                device,
                index,
                replica_id: self.sharding().replica_id_in(self.shape(), device)?,
            })
        };
        self.sharding().devices().iter().filter_map(shard).collect()
    }

    /// Frees its shards and its cached value, for all of its handles. It can be repeated.
    ///
    /// Calls that have already been given the array, objects that were created with it, and values
    /// that have been read are unharmed.
    pub fn delete(&self) {
        self.storage.delete();
    }

    /// Whether it has been deleted. Its shape, dtype and sharding still read.
    pub fn is_deleted(&self) -> bool {
        self.storage.is_deleted()
    }

    pub(crate) fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    pub(crate) fn storage(&self) -> &Arc<Storage> {
        &self.storage
    }
}

impl Shard {
    /// The device that holds it.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Where it lies in the whole array.
    pub fn index(&self) -> &Region {
        &self.index
    }

    /// Which of the devices that hold this same part this one is, from 0.
    pub fn replica_id(&self) -> usize {
        self.replica_id
    }
}

/// Two handles are equal if they are to the same array.
impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage)
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let deleted = if self.is_deleted() { ", deleted" } else { "" };
        write!(f, "Array({}{}, {:?}{deleted})", self.dtype, self.shape(), self.sharding())
    }
}

impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let deleted = if self.is_deleted() { "deleted " } else { "" };
        let picture =
            self.sharding().picture(self.shape()).unwrap_or_else(|error| error.to_string());
        // The picture starts with the shape.
        write!(f, "{deleted}{}{picture}", self.dtype)
    }
}

/// An array can be a part of a call's arguments. Any other format refuses it.
impl Serialize for Array {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        handoff::serialize(value::ARRAY, self, &Unportable, serializer)
    }
}

/// An array can be a part of a call's result. Any other format refuses it.
impl<'de> Deserialize<'de> for Array {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        handoff::deserialize(value::ARRAY, deserializer, Unportable::refuse)
    }
}
