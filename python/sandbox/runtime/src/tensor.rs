//! Tensors that the host holds, and copying their bytes once in each direction.

use std::alloc::{self, Layout};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use pyo3::buffer::PyUntypedBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::alongside::guest::arrays::{Dtype, Tensor, TensorBuilder};

/// `tensor-builder.append` takes at most 32 MiB.
const CHUNK_BYTES: usize = 16 << 20;

/// Where the host is to put the next list that it returns, if not in a new allocation.
static DESTINATION: AtomicPtr<u8> = AtomicPtr::new(ptr::null_mut());

/// A handle to one of the host's tensors. Returning it from a call empties it.
#[pyclass(module = "_alongside_runtime")]
pub(crate) struct Handle(Option<Tensor>);

#[pymethods]
impl Handle {
    /// Makes a tensor of the bytes in `data`. `dtype` is a position in WIT's enum.
    #[new]
    fn new(
        dtype: u8,
        shape: Vec<u64>,
        like: Option<PyRef<'_, Self>>,
        data: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        if dtype > Dtype::Bytes as u8 {
            return Err(PyValueError::new_err("there is no such dtype"));
        }
        let buffer = contiguous(data)?;
        let like = like.as_deref().map(Self::get).transpose()?;
        // SAFETY: The number is one of the enum's.
        let builder = TensorBuilder::new(unsafe { Dtype::_lift(dtype) }, &shape, like);
        for start in (0..buffer.len_bytes()).step_by(CHUNK_BYTES) {
            let length = CHUNK_BYTES.min(buffer.len_bytes() - start);
            // SAFETY: The range lies in the buffer, and no Python code runs while it is borrowed.
            builder.append(unsafe {
                std::slice::from_raw_parts(buffer.buf_ptr().cast::<u8>().add(start), length)
            });
        }
        Ok(TensorBuilder::finish(builder).into())
    }

    /// Takes over a handle from componentize-py's bindings, by its number.
    #[staticmethod]
    fn adopt(number: u32) -> Self {
        // SAFETY: The host checks every use of a handle, so a wrong number can only trap.
        unsafe { Tensor::from_handle(number) }.into()
    }

    /// The reverse of `adopt`.
    fn release(&mut self) -> PyResult<u32> {
        Ok(self.take()?.take_handle())
    }

    fn dtype(&self) -> PyResult<u8> {
        Ok(self.get()?.dtype() as u8)
    }

    fn shape(&self) -> PyResult<Vec<u64>> {
        Ok(self.get()?.shape())
    }

    fn size_bytes(&self) -> PyResult<u64> {
        Ok(self.get()?.size_bytes())
    }

    /// The whole array's shape, the tensor's offset in it, and which replica it is.
    fn place(&self) -> PyResult<(Vec<u64>, Vec<u64>, u32)> {
        let place = self.get()?.place();
        Ok((place.whole_shape, place.offset, place.replica))
    }

    /// The `length` bytes from `offset`.
    fn read<'py>(
        &self,
        py: Python<'py>,
        offset: u64,
        length: usize,
    ) -> PyResult<Bound<'py, PyBytes>> {
        PyBytes::new_with(py, length, |bytes| self.copy(offset, bytes))
    }

    /// Fills a writable buffer with the tensor's first bytes.
    fn read_into(&self, target: &Bound<'_, PyAny>) -> PyResult<()> {
        let buffer = contiguous(target)?;
        if buffer.readonly() {
            return Err(PyValueError::new_err("the buffer is read-only"));
        }
        if buffer.len_bytes() == 0 {
            return Ok(());
        }
        // SAFETY: The buffer is writable, and no Python code runs while it is borrowed.
        self.copy(0, unsafe {
            std::slice::from_raw_parts_mut(buffer.buf_ptr().cast(), buffer.len_bytes())
        })
    }
}

impl Handle {
    pub(crate) fn take(&mut self) -> PyResult<Tensor> {
        self.0.take().ok_or_else(returned)
    }

    fn get(&self) -> PyResult<&Tensor> {
        self.0.as_ref().ok_or_else(returned)
    }

    /// The generated binding would allocate, and so cost a second copy.
    fn copy(&self, offset: u64, target: &mut [u8]) -> PyResult<()> {
        #[link(wasm_import_module = "alongside:guest/arrays@1.0.0")]
        unsafe extern "C" {
            #[link_name = "[method]tensor.read"]
            fn read(tensor: u32, offset: u64, length: u64, list: *mut [usize; 2]);
        }
        let (tensor, mut list) = (self.get()?.handle(), [0; 2]);
        DESTINATION.store(target.as_mut_ptr(), Relaxed);
        // SAFETY: The host writes at most `target.len()` bytes, to where `cabi_import_realloc` says.
        unsafe { read(tensor, offset, target.len() as u64, &mut list) };
        DESTINATION.store(ptr::null_mut(), Relaxed);
        match list {
            [_, length] if length == target.len() => Ok(()),
            _ => Err(PyValueError::new_err("the tensor has fewer bytes than were asked for")),
        }
    }
}

impl From<Tensor> for Handle {
    fn from(tensor: Tensor) -> Self {
        Self(Some(tensor))
    }
}

fn contiguous(object: &Bound<'_, PyAny>) -> PyResult<PyUntypedBuffer> {
    let buffer = PyUntypedBuffer::get(object)?;
    if buffer.is_c_contiguous() {
        Ok(buffer)
    } else {
        Err(PyValueError::new_err("the buffer is not contiguous"))
    }
}

fn returned() -> PyErr {
    PyValueError::new_err("the tensor has been returned")
}

/// The canonical ABI's allocator for what this module's imports return. The host never resizes.
#[unsafe(no_mangle)]
extern "C" fn cabi_import_realloc(_: *mut u8, _: usize, align: usize, size: usize) -> *mut u8 {
    let chosen = DESTINATION.swap(ptr::null_mut(), Relaxed);
    match Layout::from_size_align(size, align) {
        _ if !chosen.is_null() => chosen,
        Ok(layout) if size > 0 => {
            // SAFETY: The size is not 0.
            let allocated = unsafe { alloc::alloc(layout) };
            if allocated.is_null() { alloc::handle_alloc_error(layout) } else { allocated }
        }
        _ => ptr::without_provenance_mut(align),
    }
}
