//! Write a class for Alongside as an ordinary Rust struct.
//!
//! [`component`] makes a WebAssembly component of a module, with no WIT or glue written by hand.
//! Bulk data comes and goes as a [`Tensor`]. [`Mesh`], [`Sharding`] and [`device`] tell a guest
//! where it and its data are. The same code compiles natively, for unit tests that need no host.
//! For reinforcement learning, see [`environment`].
//!
//! ```
//! #[alongside_guest::component]
//! mod scaler {
//!     use alongside_guest::{Error, Tensor};
//!
//!     /// Multiplies tensors by a fixed factor.
//!     pub struct Scaler {
//!         factor: f32,
//!     }
//!
//!     impl Scaler {
//!         pub fn new(factor: f32) -> Self {
//!             Self { factor }
//!         }
//!
//!         pub fn apply(&self, x: &Tensor) -> Result<Tensor, Error> {
//!             let scaled = x.as_slice::<f32>()?.iter().map(|value| value * self.factor);
//!             Ok(Tensor::like(x).with_elements(x.shape(), scaled))
//!         }
//!     }
//! }
//!
//! # fn main() -> Result<(), alongside_guest::Error> {
//! let x = alongside_guest::Tensor::from_slice(&[2], &[1.0_f32, 2.0]);
//! assert_eq!(scaler::Scaler::new(3.0).apply(&x)?.as_slice::<f32>()?, [3.0, 6.0]);
//! # Ok(())
//! # }
//! ```

pub mod device;
#[cfg(feature = "serde")]
pub mod environment;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;

#[doc(hidden)]
#[path = "glue.rs"]
pub mod __private;

mod bindings;
mod dtype;
mod error;
mod mesh;
mod narrow;
mod sharding;
#[cfg(feature = "serde")]
mod snapshot;
mod streams;
mod tensor;

#[doc = include_str!("component.md")]
pub use alongside_guest_macros::component;
pub use {half, ndarray, num_complex};

pub use dtype::{DType, Element};
pub use error::Error;
pub use mesh::{Axis, AxisType, Mesh};
pub use sharding::{MemoryKind, Sharding};
#[cfg(feature = "serde")]
pub use snapshot::Reshard;
pub use tensor::{Elements, Like, Place, Tensor};
