//! Devices arranged on named axes.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::find_by_name;
use crate::shape::PerAxis;
use crate::{Device, DeviceList, Error, Result, Shape, handoff, message};

/// How JAX treats a mesh axis. It is carried along, and does not change which device holds what.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum AxisType {
    /// JAX's compiler chooses shardings along the axis.
    #[default]
    Auto,
    /// Shardings along the axis are part of arrays' types.
    Explicit,
    /// The program handles each device's part itself.
    Manual,
}

impl AxisType {
    fn name(self) -> &'static str {
        match self {
            Self::Auto => "Auto",
            Self::Explicit => "Explicit",
            Self::Manual => "Manual",
        }
    }
}

impl fmt::Display for AxisType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for AxisType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        find_by_name("axis type", &[Self::Auto, Self::Explicit, Self::Manual], Self::name, name)
    }
}

/// One axis of a [`Mesh`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MeshAxis {
    name: String,
    size: usize,
    axis_type: AxisType,
}

impl MeshAxis {
    #[doc(hidden)]
    pub fn new(name: String, size: usize, axis_type: AxisType) -> Self {
        Self { name, size, axis_type }
    }

    /// The name by which a partition spec refers to the axis.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of devices along the axis.
    pub fn size(&self) -> usize {
        self.size
    }

    /// How JAX treats the axis.
    pub fn axis_type(&self) -> AxisType {
        self.axis_type
    }
}

/// Devices arranged on named axes, as in `jax.sharding.Mesh`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Mesh {
    devices: DeviceList,
    axes: Arc<[MeshAxis]>,
}

impl Mesh {
    /// Arranges `devices`, in row-major order, on `axes`, each a name and a size. Every axis is
    /// [`AxisType::Auto`].
    pub fn new(
        devices: impl IntoIterator<Item = impl Borrow<Device>>,
        axes: impl IntoIterator<Item = (impl Into<String>, usize)>,
    ) -> Result<Self> {
        let devices = DeviceList::new(devices.into_iter().map(|device| *device.borrow()))?;
        let axes = axes.into_iter().map(|(name, size)| MeshAxis {
            name: name.into(),
            size,
            axis_type: AxisType::Auto,
        });
        Self::from_parts(devices, axes.collect())
    }

    #[doc(hidden)]
    pub fn from_parts(devices: DeviceList, axes: Arc<[MeshAxis]>) -> Result<Self> {
        if axes.len() > Shape::MAX_RANK {
            return Err(Error::TooManyAxes { rank: axes.len() });
        }
        for (index, axis) in axes.iter().enumerate() {
            if axes[..index].iter().any(|earlier| earlier.name == axis.name) {
                return Err(Error::RepeatedAxisName { name: axis.name.clone() });
            }
        }
        let sizes = axes.iter().map(MeshAxis::size);
        if sizes.clone().try_fold(1, usize::checked_mul) != Some(devices.len()) {
            return Err(Error::MeshShape { sizes: sizes.collect(), devices: devices.len() });
        }
        Ok(Self { devices, axes })
    }

    /// The mesh with one axis, along which all of `devices` lie.
    pub(crate) fn line(name: &str, devices: DeviceList) -> Self {
        let axis = MeshAxis { name: name.into(), size: devices.len(), axis_type: AxisType::Auto };
        Self { devices, axes: Arc::new([axis]) }
    }

    /// Sets the type of each axis.
    pub fn with_axis_types(mut self, types: impl IntoIterator<Item = AxisType>) -> Result<Self> {
        let types: Vec<_> = types.into_iter().take(Shape::MAX_RANK + 1).collect();
        let (expected, found) = (self.axes.len(), types.len());
        if found != expected {
            return Err(Error::Count { what: "axis type for each mesh axis", expected, found });
        }
        for (axis, axis_type) in Arc::make_mut(&mut self.axes).iter_mut().zip(types) {
            axis.axis_type = axis_type;
        }
        Ok(self)
    }

    /// The devices, in row-major order.
    pub fn devices(&self) -> &DeviceList {
        &self.devices
    }

    /// The axes, outermost first.
    pub fn axes(&self) -> &[MeshAxis] {
        &self.axes
    }

    /// The index of `device` along each axis, if it is in the mesh.
    pub fn coordinates(&self, device: Device) -> Option<Vec<usize>> {
        Some(self.coordinates_at(self.devices.position(device)?).into_vec())
    }

    pub(crate) fn coordinates_at(&self, mut position: usize) -> PerAxis<usize> {
        let mut coordinates = PerAxis::from_elem(0, self.axes.len());
        for (coordinate, axis) in coordinates.iter_mut().zip(self.axes()).rev() {
            *coordinate = position % axis.size;
            position /= axis.size;
        }
        coordinates
    }
}

/// One line, such as `Mesh(x=2, y=2, devices [0, 1, 2, 3])`.
impl fmt::Display for Mesh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Mesh(")?;
        for MeshAxis { name, size, axis_type } in self.axes() {
            match axis_type {
                AxisType::Auto => write!(f, "{name}={size}, ")?,
                _ => write!(f, "{name}={size} {axis_type}, ")?,
            }
        }
        write!(f, "devices {:?})", self.devices)
    }
}

impl fmt::Debug for Mesh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Mesh", deny_unknown_fields)]
struct Plain<'a> {
    devices: Cow<'a, DeviceList>,
    #[serde(deserialize_with = "read_axes")]
    axes: Cow<'a, [MeshAxis]>,
}

fn read_axes<'a, 'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Cow<'a, [MeshAxis]>, D::Error> {
    message::Axes::deserialize(deserializer).map(|axes| Cow::Owned(axes.0))
}

impl Serialize for Mesh {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let plain = Plain { devices: Cow::Borrowed(&self.devices), axes: self.axes().into() };
        handoff::serialize(handoff::MESH, self, &message::Once::new(self, &plain), serializer)
    }
}

impl<'de> Deserialize<'de> for Mesh {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        handoff::deserialize(handoff::MESH, deserializer, |sent: message::Sent<Plain<'_>>| {
            sent.resolve(|plain| Self::from_parts(plain.devices.into_owned(), plain.axes.into()))
        })
    }
}
