//! Tensors, to and from NumPy by its array interface, which the stable ABI of Python 3.10 allows.

use std::cell::Cell;
use std::{ptr, slice};

use alongside::{Buffer, Bytes, DType, Shape};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyBytes, PyDict};

use crate::error::{OrRaise, invalid};

/// A copy this large is worth letting other threads run beside.
const DETACH_BYTES: usize = 256 << 10;

const FEW_BYTES: usize = 8 << 10;

thread_local! {
    /// Whether this thread has borrowed an array since it last asked.
    pub(crate) static HAS_BORROWED: Cell<bool> = const { Cell::new(false) };
}

/// The bytes of a contiguous NumPy array of `uint8`, which is kept alive.
struct NumPyBytes {
    _array: Py<PyAny>,
    address: usize,
    length: usize,
}

#[pyclass(frozen, module = "alongside._native")]
pub(crate) struct Tensor(pub(crate) alongside::Tensor);

#[pymethods]
impl Tensor {
    /// Copies `flat`, which is `bytes` or a contiguous NumPy array of `uint8`.
    #[staticmethod]
    fn copy_of(dtype: &str, shape: Vec<usize>, flat: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = flat.py();
        let (dtype, shape) = parse(py, dtype, shape)?;
        let copy = |bytes: &[u8]| {
            let copy = || alongside::Tensor::from_bytes(dtype, shape, Buffer::copy_of(bytes)?);
            if bytes.len() < DETACH_BYTES { copy() } else { py.detach(copy) }.map(Self).or_raise(py)
        };
        match flat.cast::<PyBytes>() {
            Ok(bytes) => copy(bytes.as_bytes()),
            Err(_) => copy(NumPyBytes::of(flat)?.as_ref()),
        }
    }

    /// As `copy_of`, for an argument of a call that this thread will block for. See
    /// [`alongside::Tensor::borrowing`].
    #[staticmethod]
    fn borrowing(dtype: &str, shape: Vec<usize>, flat: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = flat.py();
        let ((dtype, shape), bytes) = (parse(py, dtype, shape)?, NumPyBytes::of(flat)?);
        HAS_BORROWED.set(true);
        let borrow = || alongside::Tensor::borrowing(dtype, shape, Bytes::from_owner(bytes));
        py.detach(borrow).map(Self).or_raise(py)
    }

    #[staticmethod]
    fn of_strings(py: Python<'_>, shape: Vec<usize>, items: Vec<PyBackedStr>) -> PyResult<Self> {
        alongside::Tensor::from_strings(&shape, &items).map(Self).or_raise(py)
    }

    #[staticmethod]
    fn of_bytes(py: Python<'_>, shape: Vec<usize>, items: Vec<PyBackedBytes>) -> PyResult<Self> {
        alongside::Tensor::from_byte_strings(&shape, &items).map(Self).or_raise(py)
    }

    fn dtype(&self) -> &'static str {
        self.0.dtype().name()
    }

    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// Its dtype and shape, and a copy of its bytes if they are so few that NumPy takes that sooner.
    fn parts<'py>(&self, py: Python<'py>) -> (&'static str, &[usize], Option<Bound<'py, PyBytes>>) {
        let bytes = self.0.bytes();
        (self.dtype(), self.shape(), (bytes.len() < FEW_BYTES).then(|| PyBytes::new(py, bytes)))
    }

    fn strings(&self, py: Python<'_>) -> PyResult<Vec<&str>> {
        self.0.strings().or_raise(py)
    }

    fn byte_strings<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyBytes>>> {
        Ok(self
            .0
            .byte_strings()
            .or_raise(py)?
            .into_iter()
            .map(|item| PyBytes::new(py, item))
            .collect())
    }

    /// Its bytes, read-only. NumPy keeps this tensor alive for as long as it looks at them.
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (bytes, interface) = (self.0.bytes(), PyDict::new(py));
        interface.set_item(intern!(py, "version"), 3)?;
        interface.set_item(intern!(py, "typestr"), intern!(py, "|u1"))?;
        interface.set_item(intern!(py, "shape"), (bytes.len(),))?;
        interface.set_item(intern!(py, "data"), (bytes.as_ptr().expose_provenance(), true))?;
        Ok(interface)
    }
}

impl NumPyBytes {
    fn of(flat: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = flat.py();
        let interface = flat.getattr(intern!(py, "__array_interface__"))?;
        let (address, _): (usize, bool) = interface.get_item(intern!(py, "data"))?.extract()?;
        let (length,): (usize,) = interface.get_item(intern!(py, "shape"))?.extract()?;
        if !interface.get_item(intern!(py, "strides"))?.is_none()
            || !interface.get_item(intern!(py, "typestr"))?.eq("|u1")?
        {
            return Err(invalid(py, "the array is not contiguous bytes"));
        }
        Ok(Self { _array: flat.clone().unbind(), address, length })
    }
}

impl AsRef<[u8]> for NumPyBytes {
    fn as_ref(&self) -> &[u8] {
        if self.length == 0 {
            return &[];
        }
        // SAFETY: the array interface says that `length` contiguous bytes lie at `address`, and
        // NumPy neither frees nor moves them while the array is referred to. As with NumPy's own
        // routines, the caller must not write to an array while it is being read.
        unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(self.address), self.length) }
    }
}

fn parse(py: Python<'_>, dtype: &str, shape: Vec<usize>) -> PyResult<(DType, Shape)> {
    Ok((dtype.parse::<DType>().or_raise(py)?, Shape::new(shape).or_raise(py)?))
}
