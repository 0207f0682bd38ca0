//! `tensor` and `tensor-builder`.

use alongside_arrays::Sharding;
use wasmtime::component::{ComponentType, Lower, WasmList};
use wasmtime::error::Context;
use wasmtime::{AsContext, Result};

use super::builder::{Builder, misuse};
use super::dtypes::WitDType;
use super::guest_tensor::{GuestTensor, Source};
use super::{Interface, getter, narrow, resource, shape, widen};
use crate::runtime::sandbox::{Guest, Handle};

#[derive(ComponentType, Lower)]
#[component(record)]
struct Place {
    #[component(name = "whole-shape")]
    whole_shape: Vec<u64>,
    offset: Vec<u64>,
    replica: u32,
}

/// The guest's memory is borrowed from the store, so a builder steps out of the store to read it.
type Draft = Option<Builder>;

const BROKEN: &str = "the tensor-builder was used after it had failed";

pub(super) fn define<D: WitDType>(arrays: &mut Interface) -> Result<()> {
    resource::<GuestTensor>(arrays, "tensor")?;
    getter(arrays, "tensor.dtype", |this: &GuestTensor, _| D::of(this.tensor().dtype()))?;
    getter(arrays, "tensor.shape", |this: &GuestTensor, _| Ok(widen(this.tensor().shape())))?;
    getter(arrays, "tensor.size-bytes", |this: &GuestTensor, _| {
        Ok(this.tensor().bytes().len() as u64)
    })?;
    getter(arrays, "tensor.place", place)?;
    arrays.func_wrap(
        "[method]tensor.read",
        |store, (this, offset, length): (Handle<GuestTensor>, u64, u64)| {
            let bytes = store.data().get(&this)?.tensor().bytes();
            let within = |at: u64| usize::try_from(at).unwrap_or(usize::MAX).min(bytes.len());
            Ok((bytes.slice(within(offset)..within(offset.saturating_add(length))),))
        },
    )?;
    arrays.func_wrap("[method]tensor.sharding", |mut store, (this,): (Handle<GuestTensor>,)| {
        let guest = store.data_mut();
        let Source::Array(layout) = &guest.get(&this)?.source else { return Ok((None,)) };
        Ok((Some(guest.hold::<Sharding>(layout.sharding.clone())?),))
    })?;

    resource::<Draft>(arrays, "tensor-builder")?;
    arrays.func_wrap_async(
        "[constructor]tensor-builder",
        |mut store, (dtype, lengths, like): (D, Vec<u64>, Option<Handle<GuestTensor>>)| {
            Box::new(async move {
                let guest = store.data_mut();
                let model = like.map(|like| guest.get(&like)).transpose()?;
                let shape = shape(&lengths).map_err(misuse)?;
                let heap = guest.capabilities.arrays.heap.as_ref();
                let builder =
                    Builder::new(&guest.limiter, heap, dtype.dtype(), shape, model).await?;
                Ok((guest.hold(Some(builder))?,))
            })
        },
    )?;
    arrays.func_wrap(
        "[method]tensor-builder.append",
        |mut store, (this, bytes): (Handle<Draft>, WasmList<u8>)| {
            let mut builder = store.data_mut().get_mut(&this)?.take().context(BROKEN)?;
            builder.append(bytes.as_le_slice(store.as_context()))?;
            *store.data_mut().get_mut(&this)? = Some(builder);
            Ok(())
        },
    )?;
    arrays.func_wrap("[static]tensor-builder.finish", |mut store, (this,): (Handle<Draft>,)| {
        let guest = store.data_mut();
        let tensor = guest.take(this)?.context(BROKEN)?.finish()?;
        Ok((guest.hold(tensor)?,))
    })
}

fn place(this: &GuestTensor, guest: &Guest) -> Result<Place> {
    let own = this.tensor().shape();
    let whole = |replica| {
        Ok(Place { whole_shape: widen(own), offset: vec![0; own.len()], replica: narrow(replica)? })
    };
    match &this.source {
        Source::Alone => whole(0),
        Source::Whole(index) => whole(*index),
        Source::Array(layout) => {
            let region = layout.sharding.region(&layout.shape, guest.device())?;
            Ok(Place {
                whole_shape: widen(&layout.shape),
                offset: region.ranges().iter().map(|range| range.start as u64).collect(),
                replica: narrow(
                    layout.sharding.replica_id_in(&layout.shape, guest.device()).unwrap_or(0),
                )?,
            })
        }
    }
}
