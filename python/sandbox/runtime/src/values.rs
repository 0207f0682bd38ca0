//! The work on each item of a result, which would be most of a long list's time in Python.

use std::slice;

use pyo3::exceptions::PyMemoryError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};

/// Deeper values are left to `marshal`, which watches the stack.
const MAX_DEPTH: usize = 16;

/// Longer bytes are left to `marshal` too, which needs one copy less of them.
const MAX_BYTES: usize = 32 << 10;

/// A text that is not ASCII keeps its UTF-8 once it has been asked for it, so a long one is not.
const MAX_TEXT_CHARS: isize = 1024;

/// A reference that something else keeps alive.
type Object = *mut ffi::PyObject;

/// Whether each item is exactly a `None`, `bool`, `int`, `float`, `str` or `bytes`.
#[pyfunction]
pub(crate) fn are_atoms(list: &Bound<'_, PyList>) -> bool {
    items(list).all(|item| !matches!(kind(item), Kind::List | Kind::Tuple | Kind::Other))
}

/// Whether each item is exactly a `str`, short, and has no lone surrogate.
#[pyfunction]
pub(crate) fn are_short_texts(list: &Bound<'_, PyList>) -> bool {
    items(list).all(|item| kind(item) == Kind::Text && with_utf8(item, |_| ()).is_some())
}

/// The 8 bytes of each item, if all are exactly `float`, or exactly `int` and fit.
#[pyfunction]
pub(crate) fn pack<'py>(
    list: &Bound<'py, PyList>,
    floats: bool,
) -> PyResult<Option<Bound<'py, PyBytes>>> {
    let mut fits = true;
    let length = list.len().checked_mul(8).ok_or_else(|| PyMemoryError::new_err(()))?;
    let packed = PyBytes::new_with(list.py(), length, |bytes| {
        fits = items(list).zip(bytes.as_chunks_mut().0).all(|(item, place)| {
            let number = match kind(item) {
                Kind::Float if floats => Some(float(item).to_le_bytes()),
                Kind::Integer if !floats => integer(item).map(i64::to_le_bytes),
                _ => None,
            };
            number.map(|number| *place = number).is_some()
        });
        Ok(())
    })?;
    Ok(fits.then_some(packed))
}

/// The value in version 2 of `marshal`'s format, if all its parts are small and plain. `marshal`
/// itself makes an object for each text on the way.
#[pyfunction]
pub(crate) fn dumps<'py>(value: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyBytes>>> {
    let mut writer = Writer { py: value.py(), bytes: Vec::new() };
    if writer.value(value.as_ptr(), 0).is_none() {
        return Ok(None);
    }
    let copy = PyBytes::new_with(value.py(), writer.bytes.len(), |bytes| {
        bytes.copy_from_slice(&writer.bytes);
        Ok(())
    });
    copy.map(Some)
}

/// It runs no Python code, so the value cannot change meanwhile.
struct Writer<'py> {
    py: Python<'py>,
    bytes: Vec<u8>,
}

impl Writer<'_> {
    #[inline(always)]
    fn value(&mut self, value: Object, depth: usize) -> Option<()> {
        match kind(value) {
            Kind::None => self.put(b"N"),
            Kind::Bool => {
                // SAFETY: It only gives an address.
                let is_true = value == unsafe { ffi::Py_True() };
                self.put(if is_true { b"T" } else { b"F" })
            }
            Kind::Integer => self.header(b'i', integer(value)?.try_into().ok()?),
            Kind::Float => {
                self.put(b"g")?;
                self.put(&float(value).to_le_bytes())
            }
            Kind::Text => with_utf8(value, |text| self.sized(b'u', text))?,
            Kind::Bytes => {
                // SAFETY: It is alive, and is `bytes`.
                let bytes =
                    unsafe { Borrowed::from_ptr(self.py, value).cast_unchecked::<PyBytes>() };
                let bytes = bytes.as_bytes();
                if bytes.len() <= MAX_BYTES { self.sized(b's', bytes) } else { None }
            }
            Kind::List if depth < MAX_DEPTH => self.sequence(value, true, depth),
            Kind::Tuple if depth < MAX_DEPTH => self.sequence(value, false, depth),
            Kind::List | Kind::Tuple | Kind::Other => None,
        }
    }

    fn sequence(&mut self, sequence: Object, is_list: bool, depth: usize) -> Option<()> {
        let get = if is_list { ffi::PyList_GetItem } else { ffi::PyTuple_GetItem };
        // SAFETY: It is a live list or tuple.
        let length = unsafe { ffi::PyObject_Size(sequence) };
        self.header(if is_list { b'[' } else { b'(' }, length.try_into().ok()?)?;
        // SAFETY: The function is that of its type, and the index is inside it.
        (0..length).try_for_each(|nth| self.value(unsafe { get(sequence, nth) }, depth + 1))
    }

    #[inline(always)]
    fn sized(&mut self, code: u8, bytes: &[u8]) -> Option<()> {
        self.header(code, bytes.len().try_into().ok()?)?;
        self.put(bytes)
    }

    #[inline(always)]
    fn header(&mut self, code: u8, number: i32) -> Option<()> {
        let [a, b, c, d] = number.to_le_bytes();
        self.put(&[code, a, b, c, d])
    }

    /// Gives up where a `Vec` would abort.
    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) -> Option<()> {
        let (length, capacity) = (self.bytes.len(), self.bytes.capacity());
        if capacity - length < bytes.len() {
            self.bytes.try_reserve_exact(bytes.len() + (length / 2).max(64)).ok()?;
        }
        // SAFETY: There is room, and `bytes` is no part of the vector.
        unsafe {
            copy(bytes, self.bytes.as_mut_ptr().add(length));
            self.bytes.set_len(length + bytes.len());
        }
        Some(())
    }
}

/// `memory.copy` calls into the host, which costs more than moving a few words.
///
/// # Safety
///
/// `target` must have room for `bytes`, and lie apart from them.
#[inline(always)]
unsafe fn copy(bytes: &[u8], target: *mut u8) {
    #[inline(always)]
    unsafe fn both_ends<const N: usize>(bytes: &[u8], target: *mut u8) {
        for at in [0, bytes.len() - N] {
            // SAFETY: The caller has at least `N` bytes.
            unsafe { target.add(at).copy_from_nonoverlapping(bytes.as_ptr().add(at), N) };
        }
    }
    // SAFETY: The caller has promised that.
    unsafe {
        match bytes.len() {
            1..=2 => both_ends::<1>(bytes, target),
            3..=4 => both_ends::<2>(bytes, target),
            5..=8 => both_ends::<4>(bytes, target),
            9..=16 => both_ends::<8>(bytes, target),
            length => target.copy_from_nonoverlapping(bytes.as_ptr(), length),
        }
    }
}

#[derive(PartialEq)]
enum Kind {
    None,
    Bool,
    Integer,
    Float,
    Text,
    Bytes,
    List,
    Tuple,
    Other,
}

/// By its exact type. The stable ABI's own way to a type is a call into another library.
#[inline(always)]
fn kind(object: Object) -> Kind {
    // SAFETY: The object is alive, and only the addresses of the types are used.
    match unsafe { (*object).ob_type } {
        class if class == &raw mut ffi::PyLong_Type => Kind::Integer,
        class if class == &raw mut ffi::PyUnicode_Type => Kind::Text,
        class if class == &raw mut ffi::PyFloat_Type => Kind::Float,
        class if class == &raw mut ffi::PyTuple_Type => Kind::Tuple,
        class if class == &raw mut ffi::PyList_Type => Kind::List,
        class if class == &raw mut ffi::PyBytes_Type => Kind::Bytes,
        class if class == &raw mut ffi::PyBool_Type => Kind::Bool,
        // SAFETY: It only gives an address.
        _ if object == unsafe { ffi::Py_None() } => Kind::None,
        _ => Kind::Other,
    }
}

/// No Python code may run while these are used, as it could change the list.
fn items(list: &Bound<'_, PyList>) -> impl Iterator<Item = Object> {
    // SAFETY: It is a list, and the index is inside it.
    (0..list.len().cast_signed()).map(|nth| unsafe { ffi::PyList_GetItem(list.as_ptr(), nth) })
}

#[inline(always)]
fn integer(integer: Object) -> Option<i64> {
    let mut overflow = 0;
    // SAFETY: Each caller has a live `int`, for which this raises nothing.
    let number = unsafe { ffi::PyLong_AsLongLongAndOverflow(integer, &mut overflow) };
    (overflow == 0).then_some(number)
}

#[inline(always)]
fn float(float: Object) -> f64 {
    // SAFETY: Each caller has a live `float`, for which this raises nothing.
    unsafe { ffi::PyFloat_AsDouble(float) }
}

/// Gives nothing for a text that is long, or that cannot be encoded.
#[inline(always)]
fn with_utf8<T>(text: Object, read: impl FnOnce(&[u8]) -> T) -> Option<T> {
    let mut length = 0;
    // SAFETY: Each caller has a live `str`, which owns the bytes.
    unsafe {
        if ffi::PyUnicode_GetLength(text) > MAX_TEXT_CHARS {
            return None;
        }
        let start = ffi::PyUnicode_AsUTF8AndSize(text, &mut length);
        if start.is_null() {
            ffi::PyErr_Clear();
            return None;
        }
        Some(read(slice::from_raw_parts(start.cast(), length.cast_unsigned())))
    }
}
