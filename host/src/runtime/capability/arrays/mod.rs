//! `alongside:guest/arrays`: tensors, meshes and shardings.
//!
//! The interface is bound by hand, because generated bindings would copy each tensor once more.

mod builder;
mod dtypes;
mod guest_tensor;
mod shardings;
mod tensors;

use alongside_arrays::{Mesh, Shape, Sharding};
use alongside_protocol::{Fault, Type};
use alongside_transport::SharedHeap;
use wasmtime::Result;
use wasmtime::component::{
    ComponentNamedList, Linker, LinkerInstance, Lower, Resource, ResourceType,
};

use self::builder::Builder;
use self::dtypes::{Original, WitDType, WithNarrow};
pub(crate) use self::guest_tensor::{GuestTensor, Source, TensorArgument};
use super::{Capability, Duplicate, Grant};
use crate::runtime::sandbox::{Guest, Handle, Held};

type Interface<'a> = LinkerInstance<'a, Guest>;

/// What a guest holds is behind its handles, and counts as its memory.
pub(crate) struct Arrays {
    heap: Option<SharedHeap>,
}

impl Capability for Arrays {
    fn link(linker: &mut Linker<Guest>) -> Result<()> {
        link_version::<Original>(linker)?;
        link_version::<WithNarrow>(linker)
    }

    fn grant(grant: &mut Grant<'_>) -> Result<Self, Fault> {
        Ok(Self { heap: grant.settings.heap.cloned() })
    }

    fn duplicate(
        guest: &mut Guest,
        ty: ResourceType,
        representation: u32,
    ) -> Option<Result<Duplicate, &'static str>> {
        fn plain<T: Clone + Send + Sync + 'static>(value: &T) -> Duplicate {
            let value = value.clone();
            Box::new(move |guest| Ok(guest.hold(value.clone())?.rep()))
        }
        if ty == ResourceType::host::<Held<Builder>>() {
            return Some(Err("a tensor that it has yet to finish"));
        }
        Some(Ok(match host_type(&ty)? {
            Type::Mesh => plain::<Mesh>(guest.get(&Resource::new_borrow(representation)).ok()?),
            Type::Sharding => {
                plain::<Sharding>(guest.get(&Resource::new_borrow(representation)).ok()?)
            }
            _ => guest.get::<GuestTensor>(&Resource::new_borrow(representation)).ok()?.duplicate(),
        }))
    }
}

fn link_version<D: WitDType>(linker: &mut Linker<Guest>) -> Result<()> {
    let mut interface = linker.instance(D::INTERFACE)?;
    shardings::define(&mut interface)?;
    tensors::define::<D>(&mut interface)
}

/// Whether a component with this import cannot be told of the float8 and 4-bit dtypes.
pub(crate) fn lacks_narrow_dtypes(import: &str) -> bool {
    import == Original::INTERFACE
}

/// The protocol's name for a resource, if it is one of the host's that can cross the boundary.
pub(crate) fn host_type(resource: &ResourceType) -> Option<Type> {
    let known = [
        (ResourceType::host::<Held<GuestTensor>>(), Type::Tensor),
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
