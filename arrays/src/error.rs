//! Why a value could not be made or used.

use crate::{DType, Device, DeviceList, PartitionSpec, Region, Shape};

/// The result of this crate's fallible operations.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a tensor, mesh or sharding could not be made or used. Its message says that; its variants
/// are for this project's own crates, and may change in any release.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An allocation failed.
    #[doc(hidden)]
    #[error("out of memory: could not allocate {size_bytes} bytes")]
    OutOfMemory { size_bytes: usize },

    /// A name is not that of a dtype, an axis type or a memory kind.
    #[doc(hidden)]
    #[error("unknown {what} {name:?}; expected one of {}", known.join(", "))]
    UnknownName { what: &'static str, name: String, known: Vec<&'static str> },

    /// A shape or a mesh has too many axes.
    #[doc(hidden)]
    #[error("{rank} axes are too many; the most is {}", Shape::MAX_RANK)]
    TooManyAxes { rank: usize },

    /// A shape has more elements than can be counted.
    #[doc(hidden)]
    #[error("shape {lengths:?} is too large: its size overflows")]
    ShapeOverflow { lengths: Vec<usize> },

    /// Shards would add up to an axis longer than can be counted.
    #[doc(hidden)]
    #[error("the shards are too large: the length of axis {axis} overflows")]
    AxisOverflow { axis: usize },

    /// A tensor would have more bytes than can be counted.
    #[doc(hidden)]
    #[error("{dtype}{shape} is too large: its size in bytes overflows")]
    BytesOverflow { dtype: DType, shape: Shape },

    /// There are too many or too few bytes for a tensor.
    #[doc(hidden)]
    #[error("{dtype}{shape} needs {expected} bytes, but got {found}")]
    ByteCount { dtype: DType, shape: Shape, expected: usize, found: usize },

    /// There are too many or too few elements for a shape.
    #[doc(hidden)]
    #[error("shape {shape} has {} elements, but got {found}", shape.size())]
    ElementCount { shape: Shape, found: usize },

    /// A bool is neither 0 nor 1.
    #[doc(hidden)]
    #[error("element {index} is the byte {byte}, but a bool is 0 or 1")]
    InvalidBool { index: usize, byte: u8 },

    /// A 4-bit element has more bits.
    #[doc(hidden)]
    #[error("element {index} is the byte {byte}, but {dtype} uses only the low 4 bits of a byte")]
    InvalidFourBits { dtype: DType, index: usize, byte: u8 },

    /// A string ends before it starts, or beyond the tensor's bytes.
    #[doc(hidden)]
    #[error("element {index} ends at offset {end}, which is not between {start} and {limit}")]
    InvalidOffset { index: usize, start: usize, end: u64, limit: usize },

    /// A string is not UTF-8.
    #[doc(hidden)]
    #[error("element {index} is not valid UTF-8; use the dtype bytes for arbitrary data")]
    InvalidUtf8 { index: usize },

    /// A tensor has another dtype than the one asked for.
    #[doc(hidden)]
    #[error("expected a tensor of {expected}, but it holds {found}")]
    WrongDType { expected: DType, found: DType },

    /// A region's range ends before it starts.
    #[doc(hidden)]
    #[error("the range {start}:{end} ends before it starts")]
    BackwardRange { start: usize, end: usize },

    /// A region is not part of a shape.
    #[doc(hidden)]
    #[error("region {region} does not lie within shape {shape}")]
    RegionOutside { region: Box<Region>, shape: Shape },

    /// A piece of an array does not have the shape of its place.
    #[doc(hidden)]
    #[error("the piece for region {region} has shape {found}, but needs {}", region.shape())]
    PieceShape { region: Box<Region>, found: Shape },

    /// Two pieces of an array share elements.
    #[doc(hidden)]
    #[error("the pieces for regions {first} and {second} overlap")]
    PiecesOverlap { first: Box<Region>, second: Box<Region> },

    /// A device list or a mesh has no devices.
    #[doc(hidden)]
    #[error("at least one device is needed")]
    NoDevices,

    /// A device list or a mesh has a device twice.
    #[doc(hidden)]
    #[error("device {device} appears twice")]
    RepeatedDevice { device: Device },

    /// A device is not one of a sharding's.
    #[doc(hidden)]
    #[error("device {device} is not one of the sharding's devices, {devices:?}")]
    ForeignDevice { device: Device, devices: DeviceList },

    /// A mesh's axes do not multiply to its number of devices.
    #[doc(hidden)]
    #[error("{devices} devices cannot form a mesh of shape {sizes:?}")]
    MeshShape { sizes: Vec<usize>, devices: usize },

    /// Two axes of a mesh have one name.
    #[doc(hidden)]
    #[error("the mesh has two axes named {name:?}")]
    RepeatedAxisName { name: String },

    /// There is not exactly one of something for each device or axis.
    #[doc(hidden)]
    #[error("expected one {what}, {expected} in all, but got {found}")]
    Count { what: &'static str, expected: usize, found: usize },

    /// A partition spec names an axis that the mesh lacks.
    #[doc(hidden)]
    #[error("{spec} names the axis {name:?}, but the mesh's axes are {known:?}")]
    UnknownAxis { spec: PartitionSpec, name: String, known: Vec<String> },

    /// A partition spec uses a mesh axis twice.
    #[doc(hidden)]
    #[error("{spec} uses the mesh axis {name:?} twice")]
    RepeatedAxis { spec: PartitionSpec, name: String },

    /// A partition spec has more entries than an array has axes.
    #[doc(hidden)]
    #[error("{spec} needs an array of rank {} or more, but the shape is {shape}", spec.dims().len())]
    SpecTooLong { spec: PartitionSpec, shape: Shape },

    /// A mesh does not split an axis evenly.
    #[doc(hidden)]
    #[error(
        "{spec} splits axis {axis} of shape {shape} into {parts} equal parts, \
         but its length is not divisible by {parts}"
    )]
    Indivisible { spec: PartitionSpec, shape: Shape, axis: usize, parts: usize },

    /// A list of devices splits the first axis, which a scalar lacks.
    #[doc(hidden)]
    #[error(
        "a scalar has no first axis to split over devices {devices:?}; \
         replicate it, or put it on one device"
    )]
    SplitScalar { devices: DeviceList },

    /// A ragged sharding's lengths do not add up to an array's first axis.
    #[doc(hidden)]
    #[error("the shards' lengths add up to {total}, which is not the first axis of shape {shape}")]
    RaggedLength { total: usize, shape: Shape },

    /// Two devices' shards cannot be parts of one array.
    #[doc(hidden)]
    #[error(
        "device {first_device} has a shard of shape {first} and device {device} one of shape \
         {found}, but {rule}"
    )]
    ShardShapes {
        first_device: Device,
        first: Shape,
        device: Device,
        found: Shape,
        rule: &'static str,
    },
}

impl Error {
    /// Whether an allocation failed, as opposed to the input being wrong.
    #[doc(hidden)]
    pub fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::OutOfMemory { .. })
    }
}

/// Finds the one of `all` that is called `name`.
pub(crate) fn find_by_name<T: Copy>(
    what: &'static str,
    all: &[T],
    name_of: fn(T) -> &'static str,
    name: &str,
) -> Result<T> {
    let all = all.iter().copied();
    all.clone().find(|&value| name_of(value) == name).ok_or_else(|| Error::UnknownName {
        what,
        name: name.to_owned(),
        known: all.map(name_of).collect(),
    })
}
