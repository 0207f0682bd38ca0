//! A call, and what comes of it on each device.

use std::sync::Arc;

use alongside_arrays::{DType, Device, Shape, Sharding, Spec, Tensor};

use crate::{Arguments, CallId, ComponentId, Fault, Options, Uid, Value};

/// One call, for all of its devices on one host.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The call's name, and its place in the object's order.
    pub id: CallId,
    /// The object that it is made on.
    pub uid: Uid,
    /// How to construct the object. Present if any target has [`Target::construct`].
    pub blueprint: Option<Arc<Blueprint>>,
    /// The [`Signature::index`](crate::Signature::index) of what to call.
    pub function: usize,
    /// What to call it with.
    pub arguments: Arc<Arguments>,
    /// The call's devices on this host.
    pub targets: Vec<Target>,
    /// The arrays that the result must hold. Later calls may take them before they exist.
    pub promised: Option<Arc<[Spec]>>,
    /// Result tensors smaller than this travel with the reply.
    pub ride_along_bytes: usize,
    /// If present, no function is called. A new object with this uid gets a copy of each instance.
    pub fork: Option<Uid>,
}

/// One device of a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    /// The device.
    pub device: Device,
    /// Its rank in the call.
    pub rank: Rank,
    /// Present if the device may not have the object yet: its rank as the constructor sees it.
    /// Otherwise the device must have it, so that what was lost is never rebuilt in silence.
    pub construct: Option<Rank>,
    /// The latest call on this device that told the controller of a poisoned instance.
    pub reported: Option<CallId>,
}

/// A device's place in a list of devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rank {
    /// Its position in the list.
    pub index: usize,
    /// The length of the list.
    pub count: usize,
}

/// All that a device needs to construct an object's instance.
#[derive(Clone, Debug, PartialEq)]
pub struct Blueprint {
    /// The component to instantiate.
    pub component: ComponentId,
    /// The index of the class's constructor, or of the export that restores a snapshot. Without
    /// one, the instance serves free functions.
    pub constructor: Option<usize>,
    /// The constructor's arguments.
    pub arguments: Arc<Arguments>,
    /// What the sandbox may do.
    pub options: Arc<Options>,
}

/// What came of a call on one device.
pub type Outcome = Result<Returned, Fault>;

/// One device's result. Where the function returns a `result`, this is its `ok`.
#[derive(Clone, Debug, PartialEq)]
pub struct Returned {
    /// The value.
    pub value: Value,
    /// The tensors that it points to, which the device now keeps as shards.
    pub tensors: Vec<Produced>,
}

impl Returned {
    /// The result of something that returns nothing.
    pub const NOTHING: Self = Self { value: Value::Unit, tensors: Vec::new() };
}

/// A tensor in a result.
#[derive(Clone, Debug, PartialEq)]
pub struct Produced {
    /// The type of its elements.
    pub dtype: DType,
    /// Its own shape, not the array's.
    pub shape: Shape,
    /// What the guest made it like.
    pub like: Like,
    /// A hash of its bytes, if it is meant to have replicas.
    pub checksum: Option<u64>,
    /// The tensor itself, if it is small.
    pub data: Option<Tensor>,
}

/// The argument that a tensor was made like.
#[derive(Clone, Debug, PartialEq)]
pub enum Like {
    /// None, or one that only this device was given.
    Nothing,
    /// A value that went whole to every device.
    Whole,
    /// A shard of an array.
    Array {
        /// That array's sharding.
        sharding: Sharding,
        /// Whether that array is weakly typed, and of this tensor's dtype.
        weak_type: bool,
    },
}
