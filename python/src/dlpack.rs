//! Giving DLPack the dtypes that it knows and NumPy does not, such as bfloat16.

use std::ffi::c_void;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;

/// `DLTensor`, as far as its dtype's code.
#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device: [i32; 2],
    ndim: i32,
    dtype_code: u8,
}

/// `DLManagedTensorVersioned`, in major version 1. A `DLManagedTensor` starts with its tensor.
#[repr(C)]
struct Versioned {
    version: [u32; 2],
    manager_context: *mut c_void,
    deleter: *mut c_void,
    flags: u64,
    tensor: Tensor,
}

/// Changes the kind of a tensor's elements, but not their width. NumPy has just made `capsule`, for
/// a version of DLPack before 2, and nothing has taken its tensor.
#[pyfunction]
pub(crate) fn set_dlpack_code(capsule: &Bound<'_, PyCapsule>, code: u8) -> PyResult<()> {
    if capsule.is_valid_checked(Some(c"dltensor")) {
        let tensor = capsule.pointer_checked(Some(c"dltensor"))?.cast::<Tensor>();
        // SAFETY: a capsule of this name owns a `DLManagedTensor`, which no consumer has yet.
        unsafe { (*tensor.as_ptr()).dtype_code = code };
    } else {
        let managed = capsule.pointer_checked(Some(c"dltensor_versioned"))?.cast::<Versioned>();
        // SAFETY: the same, for a `DLManagedTensorVersioned`.
        unsafe { (*managed.as_ptr()).tensor.dtype_code = code };
    }
    Ok(())
}
