//! `mesh` and `sharding`.

use alongside_arrays::{AxisType, DeviceList, MemoryKind, Mesh, MeshAxis, Sharding};
use wasmtime::Result;
use wasmtime::component::{ComponentType, Lower};

use super::{Interface, getter, narrow, resource, shape};
use crate::runtime::sandbox::Handle;

#[derive(Clone, Copy, ComponentType, Lower)]
#[component(enum)]
#[repr(u8)]
enum WitAxisType {
    #[component(name = "auto")]
    Auto,
    #[component(name = "explicit")]
    Explicit,
    #[component(name = "manual")]
    Manual,
}

#[derive(Clone, Copy, ComponentType, Lower)]
#[component(enum)]
#[repr(u8)]
enum WitMemoryKind {
    #[component(name = "device")]
    Device,
    #[component(name = "pinned-host")]
    PinnedHost,
    #[component(name = "unpinned-host")]
    UnpinnedHost,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct Axis {
    name: String,
    size: u32,
    kind: WitAxisType,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct Span {
    start: u64,
    stop: u64,
}

pub(super) fn define(arrays: &mut Interface) -> Result<()> {
    duplicable::<Mesh>(arrays, "mesh")?;
    getter(arrays, "mesh.axes", |mesh: &Mesh, _| {
        mesh.axes().iter().map(axis).collect::<Result<Vec<_>>>()
    })?;
    getter(arrays, "mesh.devices", |mesh: &Mesh, _| Ok(ids(mesh.devices())))?;
    getter(arrays, "mesh.coordinates", |mesh: &Mesh, guest| {
        let narrowed = |all: Vec<usize>| all.into_iter().map(narrow).collect::<Result<Vec<_>>>();
        mesh.coordinates(guest.device()).map(narrowed).transpose()
    })?;

    duplicable::<Sharding>(arrays, "sharding")?;
    getter(arrays, "sharding.devices", |sharding: &Sharding, _| Ok(ids(sharding.devices())))?;
    getter(arrays, "sharding.spec", |sharding: &Sharding, _| {
        Ok(sharding.spec().map(|spec| spec.dims().to_vec()).unwrap_or_default())
    })?;
    getter(arrays, "sharding.memory-kind", |sharding: &Sharding, _| {
        Ok(match sharding.memory_kind() {
            MemoryKind::PinnedHost => WitMemoryKind::PinnedHost,
            MemoryKind::UnpinnedHost => WitMemoryKind::UnpinnedHost,
            _ => WitMemoryKind::Device,
        })
    })?;
    getter(arrays, "sharding.shard-count", |sharding: &Sharding, _| {
        narrow(sharding.shard_count())
    })?;
    getter(arrays, "sharding.shard-number", |sharding: &Sharding, guest| {
        sharding.shard_number(guest.device()).map(narrow).transpose()
    })?;
    getter(arrays, "sharding.replica", |sharding: &Sharding, guest| {
        sharding.replica_id(guest.device()).map(narrow).transpose()
    })?;
    arrays.func_wrap("[method]sharding.mesh", |mut store, (this,): (Handle<Sharding>,)| {
        let guest = store.data_mut();
        let mesh = guest.get(&this)?.mesh().cloned();
        Ok((mesh.map(|mesh| guest.hold(mesh)).transpose()?,))
    })?;
    arrays.func_wrap(
        "[method]sharding.region",
        |store, (this, lengths): (Handle<Sharding>, Vec<u64>)| {
            let guest = store.data();
            let sharding = guest.get(&this)?;
            let spans = shape(&lengths)
                .and_then(|shape| sharding.region(&shape, guest.device()))
                .map(|region| {
                    let ranges = region.ranges().iter();
                    ranges
                        .map(|range| Span { start: range.start as u64, stop: range.end as u64 })
                        .collect::<Vec<_>>()
                });
            Ok((spans.map_err(|error| error.to_string()),))
        },
    )
}

fn duplicable<T: Clone + Send + 'static>(arrays: &mut Interface, name: &str) -> Result<()> {
    resource::<T>(arrays, name)?;
    arrays.func_wrap(&format!("[method]{name}.duplicate"), |mut store, (this,): (Handle<T>,)| {
        let guest = store.data_mut();
        Ok((guest.hold(guest.get(&this)?.clone())?,))
    })
}

fn axis(axis: &MeshAxis) -> Result<Axis> {
    let kind = match axis.axis_type() {
        AxisType::Explicit => WitAxisType::Explicit,
        AxisType::Manual => WitAxisType::Manual,
        _ => WitAxisType::Auto,
    };
    Ok(Axis { name: axis.name().to_owned(), size: narrow(axis.size())?, kind })
}

fn ids(devices: &DeviceList) -> Vec<u32> {
    devices.iter().map(|device| device.id()).collect()
}
