//! Short ways to write valid values.

use alongside_arrays::{Device, DeviceList, Mesh, PartitionSpec, Region, Shape, Sharding, message};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) fn shape(lengths: &[usize]) -> Shape {
    Shape::new(lengths.iter().copied()).unwrap()
}

pub(crate) fn region(bounds: &[(usize, usize)]) -> Region {
    Region::new(bounds.iter().map(|&(start, end)| start..end)).unwrap()
}

pub(crate) fn devices(ids: impl IntoIterator<Item = u32>) -> DeviceList {
    DeviceList::new(ids.into_iter().map(Device::new)).unwrap()
}

/// Devices 0 to 3 on the axes `x` and `y`.
pub(crate) fn square() -> Mesh {
    Mesh::new(&devices(0..4), [("x", 2), ("y", 2)]).unwrap()
}

pub(crate) fn on_square(spec: PartitionSpec) -> Sharding {
    Sharding::named(square(), spec).unwrap()
}

/// Sends `value` as one message to a cluster of `device_count` devices.
pub(crate) fn send<T: DeserializeOwned>(
    value: &impl Serialize,
    device_count: Option<u32>,
) -> Result<T, String> {
    let (body, bulk) = message::write(|| postcard::to_stdvec(value).unwrap());
    message::read(device_count, bulk, || postcard::from_bytes(&body))
}
