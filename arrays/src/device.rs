//! Devices, and ordered sets of them.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::{SmallVec, smallvec};

use crate::listed::Listed;
use crate::{Error, Result, message};

/// An accelerator, known by its id in a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(transparent)]
pub struct Device(u32);

impl Device {
    /// The device with this id.
    pub const fn new(id: u32) -> Self {
        Self(id)
    }

    /// The device's id. A cluster's ids count from 0.
    pub const fn id(self) -> u32 {
        self.0
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<'de> Deserialize<'de> for Device {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = u32::deserialize(deserializer)?;
        match message::device_count() {
            Some(count) if id >= count => Err(message::reject(format_args!(
                "unknown device {id}: the cluster's device ids are below {count}"
            ))),
            _ => Ok(Self(id)),
        }
    }
}

/// One or more devices in order, none of them twice.
#[derive(Clone, PartialEq, Eq)]
pub struct DeviceList(Arc<Inner>);

#[derive(PartialEq, Eq)]
struct Inner {
    devices: SmallVec<[Device; 4]>,
    /// Each device with its position, ordered by id.
    sorted: SmallVec<[(Device, usize); 4]>,
}

impl DeviceList {
    /// Lists these devices. It is an error to give none, or one twice.
    pub fn new(devices: impl IntoIterator<Item = Device>) -> Result<Self> {
        let devices: SmallVec<_> = devices.into_iter().collect();
        if devices.is_empty() {
            return Err(Error::NoDevices);
        }
        let mut sorted: SmallVec<[(Device, usize); 4]> = devices.iter().copied().zip(0..).collect();
        sorted.sort_unstable();
        if let Some(pair) = sorted.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(Error::RepeatedDevice { device: pair[0].0 });
        }
        Ok(Self(Arc::new(Inner { devices, sorted })))
    }

    /// Where `device` stands in the list, found in logarithmic time.
    pub fn position(&self, device: Device) -> Option<usize> {
        let sorted = &self.0.sorted;
        let found = sorted.binary_search_by_key(&device, |&(device, _)| device).ok()?;
        Some(sorted[found].1)
    }

    /// Whether both lists have the same devices, in any order.
    #[doc(hidden)]
    pub fn same_set(&self, other: &DeviceList) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.by_id().eq(other.by_id())
    }

    fn by_id(&self) -> impl Iterator<Item = Device> {
        self.0.sorted.iter().map(|&(device, _)| device)
    }
}

impl From<Device> for DeviceList {
    fn from(device: Device) -> Self {
        Self(Arc::new(Inner { devices: smallvec![device], sorted: smallvec![(device, 0)] }))
    }
}

impl Deref for DeviceList {
    type Target = [Device];

    fn deref(&self) -> &[Device] {
        &self.0.devices
    }
}

impl<'a> IntoIterator for &'a DeviceList {
    type Item = &'a Device;
    type IntoIter = std::slice::Iter<'a, Device>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl Hash for DeviceList {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self[..].hash(state);
    }
}

impl fmt::Display for DeviceList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}]", Listed::all(self))
    }
}

/// As `Display`, but leaves out the middle of a long list.
impl fmt::Debug for DeviceList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}]", Listed::at_most(16, self))
    }
}

impl Serialize for DeviceList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        message::Once::new(self, &self[..]).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for DeviceList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        message::Sent::<Vec<Device>>::deserialize(deserializer)?
            .resolve(Self::new)
            .map_err(message::reject)
    }
}
