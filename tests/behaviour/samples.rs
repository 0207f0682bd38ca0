//! Short ways to make objects, arrays and shardings.

use alongside::{
    Array, Callable, DType, Device, Mesh, Object, PartitionSpec, Shape, Sharding, Spec,
    Specialization, Tensor,
};
use serde::{Deserialize, Serialize};
use testkit::Rig;

pub(crate) const D0: Device = Device::new(0);
pub(crate) const D1: Device = Device::new(1);
pub(crate) const D2: Device = Device::new(2);
pub(crate) const D3: Device = Device::new(3);

/// An empty list of device ids, for a guest that is to fail nowhere.
pub(crate) const NOWHERE: [u32; 0] = [];

/// Milliseconds that no test outlasts: such a call ends only by being cancelled.
pub(crate) const FOREVER: u64 = 3_600_000;

/// Where a guest says that it is running.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub(crate) id: u32,
    pub(crate) index: u32,
    pub(crate) count: u32,
}

pub(crate) fn facts(id: u32, index: u32, count: u32) -> Facts {
    Facts { id, index, count }
}

/// An object that prints `construct LABEL` and `destruct LABEL`.
pub(crate) fn probe(rig: &Rig, label: impl Serialize) -> Object {
    rig.guest("probe").class("probe").unwrap().create((label,)).unwrap()
}

pub(crate) fn counter(rig: &Rig, start: impl Serialize) -> Object {
    rig.guest("counter").class("counter").unwrap().create((start,)).unwrap()
}

/// One of the probe's free functions.
pub(crate) fn function(rig: &Rig, name: &str) -> Callable {
    rig.guest("probe").function(name).unwrap()
}

/// The same callable, which promises one array like its first tensor argument.
pub(crate) fn promising(callable: &Callable) -> Callable {
    let like_the_first = |specs: &[Spec]| Ok(specs[..1].to_vec());
    callable.specialize(Specialization::new().out_specs_fn(like_the_first)).unwrap()
}

pub(crate) fn shape(lengths: &[usize]) -> Shape {
    Shape::new(lengths.iter().copied()).unwrap()
}

pub(crate) fn float_spec(lengths: &[usize]) -> Spec {
    Spec::new(DType::Float32, shape(lengths))
}

pub(crate) fn vector(values: &[f32]) -> Tensor {
    Tensor::from_slice(&[values.len()], values).unwrap()
}

/// The float32s 0, 1, 2 and so on.
pub(crate) fn ramp(lengths: &[usize]) -> Tensor {
    let values = (0..lengths.iter().product()).map(|nth: usize| nth as f32);
    Tensor::from_vec(lengths, values.collect()).unwrap()
}

pub(crate) fn floats(array: &Array) -> Vec<f32> {
    array.read().unwrap().as_slice().unwrap().to_vec()
}

/// Devices 0 to 3 on the axes `x` and `y`.
pub(crate) fn square() -> Mesh {
    Mesh::new([D0, D1, D2, D3], [("x", 2), ("y", 2)]).unwrap()
}

pub(crate) fn on_square(spec: PartitionSpec) -> Sharding {
    Sharding::named(square(), spec).unwrap()
}

pub(crate) fn split(rig: &Rig) -> Sharding {
    Sharding::split(rig.devices().clone())
}

pub(crate) fn replicated(rig: &Rig) -> Sharding {
    Sharding::replicated(rig.devices().clone())
}

/// The probe's record with tensors inside.
#[derive(Serialize)]
pub(crate) struct Batch<T> {
    pub(crate) name: &'static str,
    pub(crate) parts: Vec<T>,
    pub(crate) extra: Option<Tensor>,
}
