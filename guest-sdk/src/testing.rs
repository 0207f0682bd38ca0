//! Stands in for the host in native unit tests.
//!
//! Tensors need nothing from here: natively, [`Tensor`]'s constructors keep the bytes in the process.

use std::cell::Cell;

use crate::{Place, Tensor};

thread_local! {
    static ID: Cell<u32> = const { Cell::new(0) };
    static INDEX: Cell<u32> = const { Cell::new(0) };
    static COUNT: Cell<u32> = const { Cell::new(1) };
}

/// Sets what [`device`](crate::device) answers on this thread, and so for this test alone.
///
/// # Panics
///
/// If `index` is not below `count`.
#[track_caller]
pub fn set_device(id: u32, index: u32, count: u32) {
    assert!(index < count, "a call on {count} devices has no index {index}");
    ID.set(id);
    INDEX.set(index);
    COUNT.set(count);
}

/// A copy of `tensor` whose [`place`](Tensor::place) is at `offset` in an array of `whole_shape`.
///
/// # Panics
///
/// If the tensor does not fit there.
#[track_caller]
pub fn shard(tensor: &Tensor, whole_shape: &[u64], offset: &[u64], replica: u32) -> Tensor {
    let shape = tensor.shape();
    let fits = whole_shape.len() == shape.len()
        && offset.len() == shape.len()
        && (0..shape.len()).all(|axis| {
            let room = whole_shape[axis].checked_sub(offset[axis]);
            room.is_some_and(|room| shape[axis] as u64 <= room)
        });
    assert!(fits, "a tensor of shape {shape:?} does not fit at {offset:?} in {whole_shape:?}");
    let place = Place { whole_shape: whole_shape.to_vec(), offset: offset.to_vec(), replica };
    Tensor::local(tensor.dtype(), shape, tensor.as_bytes().to_vec(), place)
}

pub(crate) fn id() -> u32 {
    ID.get()
}

pub(crate) fn index() -> u32 {
    INDEX.get()
}

pub(crate) fn count() -> u32 {
    COUNT.get()
}
