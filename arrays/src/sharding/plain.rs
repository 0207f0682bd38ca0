//! The serialized form of a sharding: the constructor that makes it, with its arguments.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Sharding;
use super::layout::{Layout, lengths_between};
use crate::{Device, DeviceList, MemoryKind, Mesh, PartitionSpec, Result, handoff, message};

#[derive(Serialize, Deserialize)]
#[serde(rename = "Sharding", deny_unknown_fields)]
struct Plain {
    layout: Constructor,
    memory_kind: MemoryKind,
}

/// A sharding without its memory kind, as the arguments of the function that makes it.
#[doc(hidden)]
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Constructor {
    Single(Device),
    Split(DeviceList),
    Ragged { devices: DeviceList, lengths: Vec<usize> },
    Named { mesh: Mesh, spec: PartitionSpec },
}

impl Constructor {
    pub fn of(sharding: &Sharding) -> Self {
        match &*sharding.layout {
            Layout::Single(devices) => Self::Single(devices[0]),
            Layout::Split(devices) => Self::Split(devices.clone()),
            Layout::Ragged { devices, bounds } => {
                Self::Ragged { devices: devices.clone(), lengths: lengths_between(bounds) }
            }
            Layout::Named(named) => {
                Self::Named { mesh: named.mesh.clone(), spec: named.spec.clone() }
            }
        }
    }

    pub fn build(self) -> Result<Sharding> {
        match self {
            Self::Single(device) => Ok(Sharding::single(device)),
            Self::Split(devices) => Ok(Sharding::split(devices)),
            Self::Ragged { devices, lengths } => Sharding::ragged(devices, lengths),
            Self::Named { mesh, spec } => Sharding::named(mesh, spec),
        }
    }
}

impl Plain {
    fn of(sharding: &Sharding) -> Self {
        Self { layout: Constructor::of(sharding), memory_kind: sharding.memory_kind }
    }

    fn build(self) -> Result<Sharding> {
        Ok(self.layout.build()?.with_memory_kind(self.memory_kind))
    }
}

impl Serialize for Sharding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let plain = Plain::of(self);
        handoff::serialize(handoff::SHARDING, self, &message::Once::new(self, &plain), serializer)
    }
}

impl<'de> Deserialize<'de> for Sharding {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        handoff::deserialize(handoff::SHARDING, deserializer, |sent: message::Sent<Plain>| {
            sent.resolve(Plain::build)
        })
    }
}
