//! Tensors, to and from NumPy by its array interface, which the stable ABI of Python 3.10 allows.

use alongside::{Buffer, DType, Shape};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyBytes, PyDict};

use crate::borrowed::NumPyBytes;
use crate::error::OrRaise;

/// A copy this large is worth letting other threads run beside.
const DETACH_BYTES: usize = 256 << 10;

const FEW_BYTES: usize = 8 << 10;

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
        let ((dtype, shape), bytes) = (parse(py, dtype, shape)?, NumPyBytes::of(flat)?.borrow());
        let borrow = || alongside::Tensor::borrowing(dtype, shape, bytes);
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
    fn parts<'py>(
        &self,
        py: Python<'py>,
        may_copy: bool,
    ) -> (&'static str, &[usize], Option<Bound<'py, PyBytes>>) {
        let bytes = self.0.bytes();
        (
            self.dtype(),
            self.shape(),
            (may_copy && bytes.len() < FEW_BYTES).then(|| PyBytes::new(py, bytes)),
        )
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

fn parse(py: Python<'_>, dtype: &str, shape: Vec<usize>) -> PyResult<(DType, Shape)> {
    Ok((dtype.parse::<DType>().or_raise(py)?, Shape::new(shape).or_raise(py)?))
}
