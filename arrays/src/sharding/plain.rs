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

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Constructor {
    Single(Device),
    Split(DeviceList),
    Ragged { devices: DeviceList, lengths: Vec<usize> },
    Named { mesh: Mesh, spec: PartitionSpec },
}

impl Plain {
    fn of(sharding: &Sharding) -> Self {
        let layout = match &*sharding.layout {
            Layout::Single(devices) => Constructor::Single(devices[0]),
            Layout::Split(devices) => Constructor::Split(devices.clone()),
            Layout::Ragged { devices, bounds } => {
                Constructor::Ragged { devices: devices.clone(), lengths: lengths_between(bounds) }
            }
            Layout::Named(named) => {
                Constructor::Named { mesh: named.mesh.clone(), spec: named.spec.clone() }
            }
        };
        Self { layout, memory_kind: sharding.memory_kind }
    }

    fn build(self) -> Result<Sharding> {
        let sharding = match self.layout {
            Constructor::Single(device) => Sharding::single(device),
            Constructor::Split(devices) => Sharding::split(devices),
            Constructor::Ragged { devices, lengths } => Sharding::ragged(devices, lengths)?,
            Constructor::Named { mesh, spec } => Sharding::named(mesh, spec)?,
        };
        Ok(sharding.with_memory_kind(self.memory_kind))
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
