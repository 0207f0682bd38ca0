//! The messages.

use std::sync::Arc;

use alongside_arrays::{Device, Tensor};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{ArrayId, Call, CallId, ComponentId, Exports, Fault, Outcome, Timing, Uid};

/// What a controller asks of a host. Any request may be answered by [`Response::Failed`].
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// Compile a component. Answered by [`Response::Loaded`].
    Load(ComponentId, Bytes),
    /// Make a call. Answered by [`Response::Outcomes`].
    Call(Call),
    /// Once its earlier calls have finished, remove an object from these devices. Answered by
    /// [`Response::Outcomes`], of the destructors.
    Remove(Uid, Vec<Device>),
    /// Keep an array's shards: all of them, or none. Answered by [`Response::Outcomes`], with an
    /// empty one for each device.
    Put(ArrayId, Vec<Piece>),
    /// Send an array's shards on these devices. Answered by [`Response::Shards`].
    Read(ArrayId, Vec<Device>),
    /// Say what the host holds. Answered by [`Response::Census`].
    Census,
    /// Give pending calls a little time, run destructors, and free all that this controller owns.
    /// Answered by [`Response::Done`].
    Close,
    /// Make a component out of a loaded one, without compiling. Answered by [`Response::Loaded`].
    /// It came with [`Version::V2`](crate::Version::V2).
    Bind(ComponentId, Binding),
    /// Make a call, and note its times. Answered by [`Response::Timed`]. A host of version 1 is sent
    /// a plain call in its place, and answers that.
    TimedCall(Call),
    /// Say what time it is. Answered by [`Response::Timed`], for no devices. It came with version 2.
    Clock,
}

/// A user's Python code, joined to an interpreter that the host has already compiled.
///
/// The new component lives on when its image is unloaded. As with [`Request::Load`], a host may be
/// sent the same one twice.
#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    /// The interpreter. Its [`Request::Load`] must have been answered.
    pub image: ComponentId,
    /// The signatures of the user's classes and functions.
    pub exports: Arc<Exports>,
    /// The user's code, as data for the interpreter.
    pub program: Bytes,
}

impl Binding {
    /// What an error calls this feature, when a host is too old for it.
    pub const FEATURE: &str = "running Python on a shared interpreter";
}

/// A shard, and the devices that hold it.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    /// The shard.
    pub tensor: Tensor,
    /// The devices.
    pub devices: Vec<Device>,
}

/// What a controller tells a host, with no answer. Naming something that is gone does nothing.
#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    /// Stop a call, whether it is running or waiting.
    Cancel(CallId),
    /// Free an array's shards on these devices. Calls already sent keep theirs.
    Delete(ArrayId, Vec<Device>),
    /// Forget a component. Its objects keep working.
    Unload(ComponentId),
}

/// A host's answer to a [`Request`].
#[derive(Clone, Debug, PartialEq)]
pub enum Response {
    /// The request failed as a whole.
    Failed(Fault),
    /// The request was carried out.
    Done,
    /// What the component exports.
    Loaded(Arc<Exports>),
    /// An outcome for each device, in the request's order.
    Outcomes(Vec<Outcome>),
    /// A shard for each device, in the request's order.
    Shards(Vec<Tensor>),
    /// What the host holds.
    Census(Census),
    /// An outcome for each device, and when things happened.
    Timed(Vec<Outcome>, Arc<Timing>),
}

/// What a host holds, for all of its controllers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Census {
    /// The live instances.
    pub instances: Vec<InstanceInfo>,
    /// The entries in the devices' stores, poisoned and unconstructed ones too.
    pub store_entries: usize,
    /// The shards on all devices.
    pub shards: usize,
    /// The calls that have not been answered.
    pub calls: usize,
    /// The loaded components.
    pub components: usize,
    /// The memory of all instances.
    pub guest_memory_bytes: u64,
    /// The memory of all shards and tensor arguments.
    pub array_memory_bytes: u64,
}

/// A live instance.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InstanceInfo {
    /// The device that it is on.
    pub device: Device,
    /// The uid of its object.
    pub uid: u64,
    /// Its class. An instance that serves a component's functions has none.
    pub class: Option<String>,
    /// What counts towards its memory limit now.
    pub memory_bytes: u64,
}

impl InstanceInfo {
    #[doc(hidden)]
    pub fn new(device: Device, uid: Uid, class: Option<String>, memory_bytes: u64) -> Self {
        Self { device, uid: uid.0, class, memory_bytes }
    }
}

impl Request {
    /// The bytes of tensor data that it carries.
    pub fn tensor_bytes(&self) -> usize {
        match self {
            Self::Put(_, pieces) => pieces.iter().map(|piece| piece.tensor.bytes().len()).sum(),
            Self::Call(call) | Self::TimedCall(call) => {
                let constructor =
                    call.blueprint.as_ref().map(|blueprint| blueprint.arguments.tensor_bytes());
                call.arguments.tensor_bytes() + constructor.unwrap_or(0)
            }
            _ => 0,
        }
    }
}

impl Response {
    /// The bytes of array data that it carries.
    pub fn tensor_bytes(&self) -> usize {
        let size = |tensor: &Tensor| tensor.bytes().len();
        match self {
            Self::Shards(shards) => shards.iter().map(size).sum(),
            Self::Outcomes(outcomes) | Self::Timed(outcomes, _) => {
                let produced = outcomes.iter().flatten().flat_map(|returned| &returned.tensors);
                produced.filter_map(|tensor| tensor.data.as_ref()).map(size).sum()
            }
            _ => 0,
        }
    }
}
