//! Reading what a Python guest wrote with `marshal`.
//!
//! Python's own reader trusts its input, and can make code. This one makes only `None`, bools,
//! numbers, text, bytes, lists and tuples, and bounds their depth and their count.

use alongside_protocol::allocation;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyList, PyString, PyTuple};

use crate::error::OrRaise;

/// A value may be 100 deep, and each of its levels takes at most three here.
const MAX_DEPTH: usize = 310;

const MAX_VALUES: usize = 1 << 24;

/// What Python spends on a small value, and on its place in a list.
const VALUE_BYTES: usize = 64;

/// A large integer has digits of this many bits, the lowest first.
const DIGIT_BITS: u32 = 15;

/// The one value in `data`, which is in version 2 of the format.
#[pyfunction]
pub(crate) fn read_nodes<'py>(py: Python<'py>, data: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    let mut reader = Reader { py, rest: data, values_left: MAX_VALUES };
    let value = reader.value(0)?;
    if reader.rest.is_empty() { Ok(value) } else { Err(malformed()) }
}

struct Reader<'a, 'py> {
    py: Python<'py>,
    rest: &'a [u8],
    values_left: usize,
}

impl<'a, 'py> Reader<'a, 'py> {
    fn value(&mut self, depth: usize) -> PyResult<Bound<'py, PyAny>> {
        let py = self.py;
        match self.array()? {
            [b'N'] => Ok(py.None().into_bound(py)),
            [code @ (b'F' | b'T')] => (code == b'T').into_bound_py_any(py),
            [b'i'] => i32::from_le_bytes(self.array()?).into_bound_py_any(py),
            [b'l'] => self.long(),
            [b'g'] => f64::from_le_bytes(self.array()?).into_bound_py_any(py),
            [b's'] => Ok(PyBytes::new(py, self.sized()?).into_any()),
            [b'u'] => {
                let bytes = self.sized()?;
                PyString::from_bytes(py, bytes).map(Bound::into_any).or_else(|_| {
                    PyBytes::new(py, bytes).call_method1("decode", ("utf-8", "surrogatepass"))
                })
            }
            [b'['] => Ok(PyList::new(py, self.items(depth)?)?.into_any()),
            [b'('] => Ok(PyTuple::new(py, self.items(depth)?)?.into_any()),
            _ => Err(malformed()),
        }
    }

    fn items(&mut self, depth: usize) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let length = self.length()?;
        if depth == MAX_DEPTH || length > self.rest.len() {
            return Err(malformed());
        }
        self.values_left = self.values_left.checked_sub(length).ok_or_else(|| {
            PyValueError::new_err(format!("it has over {MAX_VALUES} values; return an array"))
        })?;
        allocation::check::<[u8; VALUE_BYTES]>(length).or_raise(self.py)?;
        let mut items = Vec::with_capacity(length);
        for _ in 0..length {
            items.push(self.value(depth + 1)?);
        }
        Ok(items)
    }

    fn long(&mut self) -> PyResult<Bound<'py, PyAny>> {
        let count = i32::from_le_bytes(self.array()?);
        let (digits, _) = self.take(count.unsigned_abs() as usize * 2)?.as_chunks();
        let mut bytes = Vec::with_capacity(digits.len() * 2);
        let (mut pending, mut bits) = (0_u32, 0);
        for digit in digits {
            pending |= u32::from(u16::from_le_bytes(*digit)) << bits;
            bits += DIGIT_BITS;
            while bits >= u8::BITS {
                bytes.push(pending.to_le_bytes()[0]);
                (pending, bits) = (pending >> u8::BITS, bits - u8::BITS);
            }
        }
        bytes.push(pending.to_le_bytes()[0]);
        let arguments = (PyBytes::new(self.py, &bytes), "little");
        let magnitude = self.py.get_type::<PyInt>().call_method1("from_bytes", arguments)?;
        if count < 0 { magnitude.neg() } else { Ok(magnitude) }
    }

    fn sized(&mut self) -> PyResult<&'a [u8]> {
        let length = self.length()?;
        self.take(length)
    }

    fn length(&mut self) -> PyResult<usize> {
        i32::from_le_bytes(self.array()?).try_into().map_err(|_| malformed())
    }

    fn take(&mut self, length: usize) -> PyResult<&'a [u8]> {
        let bytes = self.rest.split_off(..length).ok_or_else(malformed)?;
        allocation::check::<u8>(length).or_raise(self.py)?;
        Ok(bytes)
    }

    fn array<const N: usize>(&mut self) -> PyResult<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| malformed())
    }
}

fn malformed() -> PyErr {
    PyValueError::new_err("it is malformed")
}
