//! Devices arranged on named axes.

use crate::bindings::arrays;

/// Devices arranged on named axes. Only a host makes one.
#[derive(Debug)]
pub struct Mesh(pub(crate) arrays::Mesh);

impl Clone for Mesh {
    fn clone(&self) -> Self {
        Self(self.0.duplicate())
    }
}

impl Mesh {
    /// The axes, outermost first.
    pub fn axes(&self) -> Vec<Axis> {
        self.0.axes().into_iter().map(Axis::lift).collect()
    }

    /// The ids of the devices, in row-major order.
    pub fn devices(&self) -> Vec<u32> {
        self.0.devices()
    }

    /// This device's index along each axis, if it is in the mesh.
    pub fn coordinates(&self) -> Option<Vec<u32>> {
        self.0.coordinates()
    }
}

/// One axis of a [`Mesh`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Axis {
    name: String,
    size: u32,
    kind: AxisType,
}

impl Axis {
    fn lift(arrays::Axis { name, size, kind }: arrays::Axis) -> Self {
        let kind = match kind {
            arrays::AxisType::Auto => AxisType::Auto,
            arrays::AxisType::Explicit => AxisType::Explicit,
            arrays::AxisType::Manual => AxisType::Manual,
        };
        Self { name, size, kind }
    }

    /// The name that partition specs use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many devices lie along the axis.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// How JAX treats the axis.
    pub fn axis_type(&self) -> AxisType {
        self.kind
    }
}

/// How JAX treats a mesh axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AxisType {
    /// The compiler chooses shardings.
    Auto,
    /// Shardings are part of array types.
    Explicit,
    /// The program handles each shard itself.
    Manual,
}
