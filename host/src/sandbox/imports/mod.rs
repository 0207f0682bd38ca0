//! All that guests may import: WASI 0.2, and the package in wit/.
//!
//! The package is bound by hand because generated bindings would copy each tensor once more.

mod shardings;
mod tensors;

use alongside_arrays::{Mesh, Shape, Sharding};
use alongside_protocol::{Gpu, Type};
use wasmtime::component::{
    ComponentNamedList, ComponentType, Linker, LinkerInstance, Lower, Resource, ResourceType,
};
use wasmtime::{Engine, Result};

use super::guest::{Guest, Handle, Held};
use super::tensor::Output;

const DEVICE: &str = "alongside:guest/device@1.0.0";
const ARRAYS: &str = "alongside:guest/arrays@1.0.0";

type Interface<'a> = LinkerInstance<'a, Guest>;

#[derive(ComponentType, Lower)]
#[component(record)]
struct GpuInfo {
    ordinal: u32,
    name: String,
    uuid: String,
    #[component(name = "pci-bus-id")]
    pci_bus_id: String,
    #[component(name = "numa-node")]
    numa_node: Option<u32>,
}

impl From<Gpu> for GpuInfo {
    fn from(Gpu { ordinal, name, uuid, pci_bus_id, numa_node, .. }: Gpu) -> Self {
        Self { ordinal, name, uuid, pci_bus_id, numa_node }
    }
}

pub(crate) fn linker(engine: &Engine) -> Result<Linker<Guest>> {
    let mut linker = Linker::<Guest>::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;

    let mut device = linker.instance(DEVICE)?;
    device.func_wrap("id", |store, ()| Ok((store.data().device.id(),)))?;
    device.func_wrap("index", |store, ()| Ok((narrow(store.data().facts.index)?,)))?;
    device.func_wrap("count", |store, ()| Ok((narrow(store.data().facts.count)?,)))?;
    device.func_wrap("gpu", |store, ()| Ok((store.data().gpu.clone().map(GpuInfo::from),)))?;

    let mut arrays = linker.instance(ARRAYS)?;
    shardings::define(&mut arrays)?;
    tensors::define(&mut arrays)?;
    Ok(linker)
}

/// The protocol's name for a resource, if it is one of the host's that can cross the boundary.
pub(crate) fn host_type(resource: &ResourceType) -> Option<Type> {
    let known = [
        (ResourceType::host::<Held<Output>>(), Type::Tensor),
        (ResourceType::host::<Held<Mesh>>(), Type::Mesh),
        (ResourceType::host::<Held<Sharding>>(), Type::Sharding),
    ];
    known.into_iter().find_map(|(known, ty)| (known == *resource).then_some(ty))
}

fn resource<T: 'static>(interface: &mut Interface, name: &str) -> Result<()> {
    interface.resource(name, ResourceType::host::<Held<T>>(), |mut store, rep| {
        store.data_mut().take::<T>(Resource::new_own(rep)).map(drop)
    })
}

/// Defines a method that takes nothing but `self`.
fn getter<T: 'static, R: 'static>(
    interface: &mut Interface,
    name: &str,
    get: fn(&T, &Guest) -> Result<R>,
) -> Result<()>
where
    (R,): ComponentNamedList + Lower,
{
    interface.func_wrap(&format!("[method]{name}"), move |store, (this,): (Handle<T>,)| {
        Ok((get(store.data().get(&this)?, store.data())?,))
    })
}

fn narrow(number: usize) -> Result<u32> {
    Ok(number.try_into()?)
}

fn widen(lengths: &[usize]) -> Vec<u64> {
    lengths.iter().map(|length| *length as u64).collect()
}

fn shape(lengths: &[u64]) -> alongside_arrays::Result<Shape> {
    Shape::new(lengths.iter().map(|length| usize::try_from(*length).unwrap_or(usize::MAX)))
}
