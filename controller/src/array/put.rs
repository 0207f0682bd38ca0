//! Putting arrays on devices.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use alongside_arrays::{DType, Device, Element, Sharding, Spec, Tensor};
use alongside_protocol::{ArrayId, Layout, Piece, Request};
use ndarray::{ArrayBase, ArrayView, Data, Dimension};

use super::{Array, Storage};
use crate::cluster::{Hosts, next_id, outcomes};
use crate::error::counted;
use crate::process::block_on;
use crate::{Cluster, Error, Placement, Result};

/// What [`Cluster::put`] takes: a [`Tensor`], an `ndarray` of any layout, or an [`Array`] to reshard.
#[derive(Clone, Debug)]
pub struct ArraySource {
    data: Result<Source>,
    weak_type: bool,
}

#[derive(Clone, Debug)]
enum Source {
    Value(Tensor),
    Array(Array),
}

impl ArraySource {
    /// Sets the new array's [`weak_type`](Array::weak_type).
    #[must_use]
    pub fn with_weak_type(self, weak_type: bool) -> Self {
        Self { weak_type, ..self }
    }

    fn value(tensor: alongside_arrays::Result<Tensor>) -> Self {
        Self { data: tensor.map(Source::Value).map_err(Error::from), weak_type: false }
    }
}

impl Cluster {
    /// Puts a whole value on one device, splits it over a list of them, or gives it a [`Sharding`].
    /// Given an [`Array`], it makes a resharded one, by way of the controller.
    pub fn put(
        &self,
        value: impl Into<ArraySource>,
        placement: impl Into<Placement>,
    ) -> Result<Array> {
        block_on(self.put_async(value, placement))
    }

    /// As [`put`](Self::put).
    pub async fn put_async(
        &self,
        value: impl Into<ArraySource>,
        placement: impl Into<Placement>,
    ) -> Result<Array> {
        let ArraySource { data, weak_type } = value.into();
        let sharding = placement.into().sharding(&self.0.hosts)?;
        let whole = match data? {
            Source::Value(tensor) => tensor,
            Source::Array(array) => {
                sharding.check(array.shape())?;
                let device_shards = array.made().await?;
                let here = Arc::ptr_eq(&device_shards.cluster, &self.0);
                if here && sharding.is_equivalent(array.sharding(), array.shape()) {
                    let layout = Layout { shape: array.shape().clone(), sharding, weak_type };
                    return Ok(Array::new(
                        array.dtype,
                        layout,
                        Storage::holding(device_shards),
                        None,
                    ));
                }
                array.gather().await?
            }
        };
        let mut pieces = BTreeMap::new();
        sharding.check(whole.shape())?;
        for &device in sharding.devices().iter().filter(|device| self.can_address(**device)) {
            if let Entry::Vacant(piece) = pieces.entry(sharding.shard_number(device)) {
                piece.insert(whole.slice(&sharding.region(whole.shape(), device)?)?);
            }
        }
        self.send(
            whole.dtype(),
            Layout { shape: whole.shape().clone(), sharding, weak_type },
            pieces,
        )
        .await
    }

    /// Makes an array from one tensor for each device of `spec`'s sharding, in the sharding's order.
    /// Each must be that device's part, and replicas must be equal.
    pub fn put_shards(
        &self,
        spec: &Spec,
        shards: impl IntoIterator<Item = Tensor>,
    ) -> Result<Array> {
        block_on(self.put_shards_async(spec, shards))
    }

    /// As [`put_shards`](Self::put_shards).
    pub async fn put_shards_async(
        &self,
        spec: &Spec,
        shards: impl IntoIterator<Item = Tensor>,
    ) -> Result<Array> {
        let sharding = spec
            .sharding()
            .ok_or_else(|| Error::invalid(format!("the spec {spec} has no sharding")))?;
        self.0.hosts.check_devices(sharding.devices())?;
        let pieces = distinct(&self.0.hosts, spec, sharding, shards.into_iter().collect())?;
        let layout = Layout {
            shape: spec.shape().clone(),
            sharding: sharding.clone(),
            weak_type: spec.weak_type(),
        };
        Ok(self.send(spec.dtype(), layout, pieces).await?.labelled(spec.label()))
    }

    /// Sends each host one copy of each distinct shard that its devices hold.
    async fn send(
        &self,
        dtype: DType,
        layout: Layout,
        pieces: BTreeMap<Option<usize>, Tensor>,
    ) -> Result<Array> {
        let (id, sharding) = (ArrayId::Put(next_id()), &layout.sharding);
        let devices = sharding.devices();
        // Made first, so that a put that fails on one host, or is dropped, is undone on all.
        let storage = Storage::new(&self.0, id, devices);
        let request = |positions: &[usize]| {
            let mut held = BTreeMap::new();
            for device in positions.iter().map(|position| devices[*position]) {
                let number = sharding.shard_number(device);
                let piece = || Piece { tensor: pieces[&number].clone(), devices: Vec::new() };
                held.entry(number).or_insert_with(piece).devices.push(device);
            }
            Request::Put(id, held.into_values().collect())
        };
        let own = devices.iter().filter(|device| self.can_address(**device));
        for (device, outcome) in own.zip(self.0.hosts.ask(devices, request, outcomes).await?) {
            outcome.map_err(|fault| Error::from(fault).on(*device))?;
        }
        Ok(Array::new(dtype, layout, storage, None))
    }
}

/// Checks each device's shard, and keeps one of each, by its number.
fn distinct(
    hosts: &Hosts,
    spec: &Spec,
    sharding: &Sharding,
    shards: Vec<Tensor>,
) -> Result<BTreeMap<Option<usize>, Tensor>> {
    let devices = sharding.devices();
    let own = devices.iter().filter(|device| hosts.can_address(**device));
    let count = own.clone().count();
    if shards.len() != count {
        let kind = if count == devices.len() { "device" } else { "addressable device" };
        let (needed, given) = (counted(count, kind), counted(shards.len(), "shard"));
        return Err(Error::invalid(format!(
            "expected a shard for each of the sharding's {needed}, but got {given}"
        )));
    }
    let mut pieces = BTreeMap::<_, (Device, Tensor)>::new();
    for (&device, shard) in own.zip(shards) {
        let (dtype, shape) = (spec.dtype(), sharding.region(spec.shape(), device)?.shape());
        if (shard.dtype(), shard.shape()) != (dtype, &shape) {
            let given = format!("{}{}", shard.dtype(), shard.shape());
            return Err(Error::invalid(format!(
                "its part of {spec} is {dtype}{shape}, but got {given}"
            ))
            .on(device));
        }
        let (holder, first) =
            pieces.entry(sharding.shard_number(device)).or_insert_with(|| (device, shard.clone()));
        let first = first.bytes();
        if first.as_ptr() != shard.bytes().as_ptr() && first != shard.bytes() {
            return Err(Error::invalid(format!(
                "its shard is a replica of device {holder}'s, but their data differ"
            ))
            .on(device));
        }
    }
    Ok(pieces.into_iter().map(|(number, (_, shard))| (number, shard)).collect())
}

impl From<Tensor> for ArraySource {
    fn from(tensor: Tensor) -> Self {
        Self::value(Ok(tensor))
    }
}

impl From<&Tensor> for ArraySource {
    fn from(tensor: &Tensor) -> Self {
        tensor.clone().into()
    }
}

impl From<Array> for ArraySource {
    fn from(array: Array) -> Self {
        Self { weak_type: array.weak_type(), data: Ok(Source::Array(array)) }
    }
}

impl From<&Array> for ArraySource {
    fn from(array: &Array) -> Self {
        array.clone().into()
    }
}

impl<T: Element, S: Data<Elem = T>, D: Dimension> From<&ArrayBase<S, D>> for ArraySource {
    fn from(array: &ArrayBase<S, D>) -> Self {
        array.view().into()
    }
}

impl<T: Element, D: Dimension> From<ArrayView<'_, T, D>> for ArraySource {
    fn from(view: ArrayView<'_, T, D>) -> Self {
        Self::value(Tensor::from_ndarray(view))
    }
}

impl<T: Element, D: Dimension> From<ndarray::Array<T, D>> for ArraySource {
    fn from(array: ndarray::Array<T, D>) -> Self {
        Self::value(array.try_into())
    }
}
