//! Dtypes, shapes, meshes and shardings for Alongside: arithmetic only, with no I/O.
//!
//! - A [`Tensor`] is an immutable value in host memory: a [`DType`], a [`Shape`] and bytes.
//! - A [`Sharding`] says which [`Region`] of an array each [`Device`] holds. It is made from a
//!   [`DeviceList`], or from a [`Mesh`] and a [`PartitionSpec`], where it follows JAX's rules.
//! - A [`Spec`] describes an array without its data.
//!
//! No invalid value of any of these can exist: decoding goes through the constructors.
//!
//! ```
//! use alongside_arrays::{Device, Mesh, Sharding, Tensor, partition};
//!
//! let mesh = Mesh::new((0..4).map(Device::new), [("x", 2), ("y", 2)])?;
//! let sharding = Sharding::named(mesh, partition!["x", None])?;
//! let whole = Tensor::from_slice(&[2, 3], &[1, 2, 3, 4, 5, 6])?;
//!
//! let region = sharding.region(whole.shape(), Device::new(3))?;
//! assert_eq!(whole.slice(&region)?.as_slice::<i32>()?, [4, 5, 6]);
//! # Ok::<(), alongside_arrays::Error>(())
//! ```

#![deny(unsafe_code)]

#[cfg(target_endian = "big")]
compile_error!("tensors are little-endian and are viewed in place");

mod buffer;
mod device;
mod dtype;
mod error;
mod listed;
mod memory_kind;
mod mesh;
mod partition;
mod pool;
mod region;
mod shape;
mod sharding;
mod spec;
mod tensor;

#[doc(hidden)]
pub mod copy;
#[doc(hidden)]
pub mod handoff;
#[doc(hidden)]
pub mod message;

pub use buffer::Buffer;
pub use device::{Device, DeviceList};
pub use dtype::{DType, Element};
pub use error::{Error, Result};
pub use memory_kind::MemoryKind;
pub use mesh::{AxisType, Mesh, MeshAxis};
pub use partition::{PartitionEntry, PartitionSpec};
pub use region::Region;
pub use shape::Shape;
#[doc(hidden)]
pub use sharding::Constructor as ShardingConstructor;
pub use sharding::Sharding;
pub use spec::Spec;
pub use tensor::Tensor;
