//! Run stateful classes in WebAssembly sandboxes beside every accelerator of a job, from one program.
//!
//! ```
//! use alongside::Cluster;
//!
//! let cluster = Cluster::local(4)?;
//! let class = cluster.load("example:counter")?.class("counter")?;
//! let counter = class.create((5,))?.on(cluster.devices());
//! let totals: Vec<i32> = counter.call("add", (1,)).wait()?; // or `.await`
//! assert_eq!(totals, [6, 6, 6, 6]);
//! drop(counter); // removed from those four devices
//! # Ok::<(), alongside::Error>(())
//! ```
//!
//! | Start at | For |
//! |---|---|
//! | [`Cluster`] | devices, and loading [`Component`]s |
//! | [`Class`], [`Object`], [`Callable`] | what a component exports, and where it runs |
//! | [`Call`], [`Pending`] | waiting, awaiting, chaining and cancelling |
//! | [`Items`] | iterating over what a guest's method yields |
//! | [`Array`], [`Sharding`], [`Tensor`] | data that stays on its devices |
//! | [`Snapshot`] | saving an object, to resume, fork or move it |
//! | [`Options`], [`Builder`] | what a guest may do, and what a host will hold |
//! | [`Value`] | how Rust's values become WIT's |
//!
//! Nothing here needs an async runtime, and the futures work in any. Whatever waits for a guest, a
//! compiler or a transfer has a form that can be awaited.

mod array;
mod call;
mod cluster;
mod error;
mod link;
mod names;
mod object;
mod process;
mod trace;
mod value;

#[doc(hidden)]
pub use alongside_arrays::Buffer;
pub use alongside_arrays::{
    AxisType, DType, Device, DeviceList, Element, Error as ArrayError, MemoryKind, Mesh, MeshAxis,
    PartitionSpec, Region, Shape, Sharding, Spec, Tensor, partition,
};
pub use alongside_protocol::{ErrorKind, Gpu, InstanceInfo, OutputLine, Progress, Stream};
pub use bytes::Bytes;
pub use ndarray;

pub use self::array::{Array, ArraySource, Shard};
pub use self::call::{Call, Pending, Specialization};
pub use self::cluster::{Builder, Cluster, Placement, Traffic, Usage};
pub use self::error::{Error, Result};
pub use self::object::{Callable, Class, Component, Items, Object, Options, Snapshot};
pub use self::value::{PerDevice, Value, per_device};

/// What a component exports, in WIT's terms.
pub mod wit {
    pub use alongside_protocol::{
        ClassSignature, Definition, Exports, Member, Role, Signature, Type,
    };
}

/// For this project's bindings to other languages. It may change in any release.
#[doc(hidden)]
pub mod bindings {
    pub use alongside_protocol::Version as ProtocolVersion;

    pub use crate::cluster::{Repeat, Repeats};
    pub use crate::names::find as find_name;
    pub use crate::object::snapshot::{
        from_parts as snapshot_from_parts, from_result as snapshot_from_result,
        pieces as snapshot_pieces,
    };
    pub use crate::process::block_for;
    pub use crate::process::exit::{close_all, close_for_exit};
    pub use crate::trace::Trace;
    pub use crate::value::{Choice, Placed, Placeholder, check_placeholders};
}
