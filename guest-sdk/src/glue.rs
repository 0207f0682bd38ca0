//! What the output of [`component`](crate::component) calls. It may change in any release.

use std::fmt::Display;

pub use wit_bindgen;

pub use crate::bindings::arrays;
#[cfg(feature = "serde")]
pub use crate::snapshot::{reshard, restore, save};
pub use crate::streams::Streams;
use crate::{Mesh, Sharding, Tensor};

/// What [`export_environment!`](crate::export_environment) and
/// [`named_fields!`](crate::named_fields) call.
#[cfg(feature = "serde")]
pub mod environment {
    pub use crate::environment::export::{DOCS, Exported, bindings};
    pub use crate::environment::named::{NamedSpace, Plain};
}

/// A type that wraps a resource of the host.
pub trait Resource {
    /// wit-bindgen's type for the resource.
    type Handle;

    /// Takes an argument from the host.
    fn lift(handle: Self::Handle) -> Self;

    /// Hands a result to the host.
    fn lower(self) -> Self::Handle;
}

impl Resource for Tensor {
    type Handle = arrays::Tensor;

    fn lift(handle: Self::Handle) -> Self {
        Self::from_handle(handle)
    }

    fn lower(self) -> Self::Handle {
        self.into_handle()
    }
}

impl Resource for Mesh {
    type Handle = arrays::Mesh;

    fn lift(handle: Self::Handle) -> Self {
        Self(handle)
    }

    fn lower(self) -> Self::Handle {
        self.0
    }
}

impl Resource for Sharding {
    type Handle = arrays::Sharding;

    fn lift(handle: Self::Handle) -> Self {
        Self(handle)
    }

    fn lower(self) -> Self::Handle {
        self.0
    }
}

/// An error as its caller sees it. The alternate form makes `anyhow` list the causes.
pub fn message(error: &dyn Display) -> String {
    format!("{error:#}")
}
