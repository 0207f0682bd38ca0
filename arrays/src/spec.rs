//! Descriptions of arrays.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use crate::{DType, Result, Shape, Sharding, message};

/// An array without its data, as in `jax.ShapeDtypeStruct`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Spec {
    dtype: DType,
    shape: Shape,
    sharding: Option<Sharding>,
    weak_type: bool,
    #[serde(skip)]
    label: Option<Arc<str>>,
}

impl Spec {
    /// Describes an array that may be on any devices.
    pub fn new(dtype: DType, shape: Shape) -> Self {
        Self { dtype, shape, sharding: None, weak_type: false, label: None }
    }

    /// Says how the array is spread over devices. The sharding must fit the shape.
    pub fn with_sharding(self, sharding: Sharding) -> Result<Self> {
        sharding.check(&self.shape)?;
        Ok(Self { sharding: Some(sharding), ..self })
    }

    /// Sets JAX's mark for a value whose dtype gives way in promotion, as a Python number's does.
    #[must_use]
    pub fn with_weak_type(self, weak_type: bool) -> Self {
        Self { weak_type, ..self }
    }

    /// Sets what a binding takes the array for, such as JAX's random keys. It stays in this process.
    #[doc(hidden)]
    #[must_use]
    pub fn with_label(self, label: Option<Arc<str>>) -> Self {
        Self { label, ..self }
    }

    /// See [`with_label`](Self::with_label).
    #[doc(hidden)]
    pub fn label(&self) -> Option<&Arc<str>> {
        self.label.as_ref()
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The shape of the whole array.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// How the array is spread over devices, if that is known.
    pub fn sharding(&self) -> Option<&Sharding> {
        self.sharding.as_ref()
    }

    /// Whether JAX would let the dtype give way in promotion.
    pub fn weak_type(&self) -> bool {
        self.weak_type
    }
}

/// The dtype and shape: `float32[8, 2]`.
impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.dtype, self.shape)
    }
}

impl<'de> Deserialize<'de> for Spec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(rename = "Spec", deny_unknown_fields)]
        struct Plain {
            dtype: DType,
            shape: Shape,
            sharding: Option<Sharding>,
            weak_type: bool,
        }

        let Plain { dtype, shape, sharding, weak_type } = Plain::deserialize(deserializer)?;
        let spec = Self::new(dtype, shape).with_weak_type(weak_type);
        match sharding {
            Some(sharding) => spec.with_sharding(sharding).map_err(message::reject),
            None => Ok(spec),
        }
    }
}
