//! Stands in for the host in native unit tests.
//!
//! Tensors need nothing from here: natively, [`Tensor`]'s constructors keep the bytes in the process.

use std::cell::{Cell, RefCell};

use crate::device::Gpu;
use crate::{Place, Tensor};

thread_local! {
    static ID: Cell<u32> = const { Cell::new(0) };
    static INDEX: Cell<u32> = const { Cell::new(0) };
    static COUNT: Cell<u32> = const { Cell::new(1) };
    static GPU: RefCell<Option<Gpu>> = const { RefCell::new(None) };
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

/// Sets what [`device::gpu`](crate::device::gpu) answers on this thread.
///
/// ```
/// use alongside_guest::{device, testing};
///
/// assert_eq!(device::gpu(), None);
/// let mut gpu = device::Gpu::default();
/// gpu.numa_node = Some(1);
/// testing::set_gpu(Some(gpu.clone()));
/// assert_eq!(device::gpu(), Some(gpu));
/// ```
pub fn set_gpu(gpu: Option<Gpu>) {
    GPU.set(gpu);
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

pub(crate) fn gpu() -> Option<Gpu> {
    GPU.with_borrow(Clone::clone)
}
