//! Arguments and results. The interpreter has one thread, so whatever runs here holds its lock.

use std::ffi::{CStr, c_int};

use pyo3_ffi as ffi;
use pyo3_ffi::PyObject;

use crate::Stream;

const CAPSULE: &CStr = c"_alongside_compression.stream";

/// A Python exception has been set.
pub struct Raised;

/// A new reference, or null with an exception set.
pub type Outcome = Result<*mut PyObject, Raised>;

macro_rules! function {
    ($name:literal, $body:path) => {{
        extern "C" fn call(_module: *mut PyObject, tuple: *mut PyObject) -> *mut PyObject {
            // SAFETY: `METH_VARARGS` passes a tuple that outlives the call.
            $body(&mut unsafe { Arguments::new(tuple) }).unwrap_or(null_mut())
        }
        PyMethodDef {
            ml_name: $name.as_ptr(),
            ml_meth: pyo3_ffi::PyMethodDefPointer { PyCFunction: call },
            ml_flags: pyo3_ffi::METH_VARARGS,
            ml_doc: std::ptr::null(),
        }
    }};
}
pub(crate) use function;

pub struct Arguments(*mut PyObject);

impl Arguments {
    /// # Safety
    /// `tuple` must stay alive as long as the result.
    pub unsafe fn new(tuple: *mut PyObject) -> Self {
        Self(tuple)
    }

    fn item(&self, index: isize) -> Outcome {
        // SAFETY: the tuple is alive, and CPython checks the index.
        let item = unsafe { ffi::PyTuple_GetItem(self.0, index) };
        if item.is_null() { Err(Raised) } else { Ok(item) }
    }

    /// The low 64 bits of an integer.
    pub fn integer(&self, index: isize) -> Result<u64, Raised> {
        // SAFETY: the tuple keeps the item alive.
        unsafe {
            let value = ffi::PyLong_AsUnsignedLongLongMask(self.item(index)?);
            ffi::PyErr_Occurred().is_null().then_some(value).ok_or(Raised)
        }
    }

    pub fn buffer(&self, index: isize) -> Result<Buffer, Raised> {
        Buffer::of(self.item(index)?, ffi::PyBUF_SIMPLE)
    }

    pub fn writable_buffer(&self, index: isize) -> Result<Buffer, Raised> {
        Buffer::of(self.item(index)?, ffi::PyBUF_WRITABLE)
    }

    pub fn stream(&mut self, index: isize) -> Result<&mut Stream, Raised> {
        // SAFETY: a capsule of this name holds a `Stream`, and the tuple keeps it alive. No Python
        // code runs while it is borrowed, as the other arguments cannot be read meanwhile.
        unsafe {
            let pointer = ffi::PyCapsule_GetPointer(self.item(index)?, CAPSULE.as_ptr());
            pointer.cast::<Stream>().as_mut().ok_or(Raised)
        }
    }
}

/// The bytes of an object, which cannot move until this is dropped.
pub struct Buffer(ffi::Py_buffer);

impl Buffer {
    fn of(object: *mut PyObject, flags: c_int) -> Result<Self, Raised> {
        let mut view = ffi::Py_buffer::new();
        // SAFETY: the object is alive. A simple view has no pointers into itself, so it may move.
        match unsafe { ffi::PyObject_GetBuffer(object, &mut view, flags) } {
            0 => Ok(Self(view)),
            _ => Err(Raised),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        if self.0.len == 0 {
            return &[];
        }
        // SAFETY: the view holds `len` bytes at `buf` until it is released.
        unsafe { std::slice::from_raw_parts(self.0.buf.cast(), self.0.len as usize) }
    }

    /// The bytes to write to, while `input` is read.
    pub fn bytes_apart_from(&mut self, input: &Self) -> Result<&mut [u8], Raised> {
        let (ours, theirs) = (self.bytes().as_ptr_range(), input.bytes().as_ptr_range());
        if self.0.readonly != 0 || (ours.start < theirs.end && theirs.start < ours.end) {
            return Err(invalid(c"the output must be writable, and apart from the input"));
        }
        if self.0.len == 0 {
            return Ok(&mut []);
        }
        // SAFETY: as in `bytes`, and the memory is writable and is not the input's.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.0.buf.cast(), self.0.len as usize) })
    }

    /// The bytes as little-endian words.
    pub fn words(&self) -> Vec<u32> {
        let (words, _) = self.bytes().as_chunks();
        words.iter().copied().map(u32::from_le_bytes).collect()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the view was filled by `PyObject_GetBuffer`, and is released once.
        unsafe { ffi::PyBuffer_Release(&mut self.0) }
    }
}

pub fn invalid(message: &CStr) -> Raised {
    // SAFETY: the exception type is static, and the message ends with a zero.
    unsafe { ffi::PyErr_SetString(ffi::PyExc_ValueError, message.as_ptr()) };
    Raised
}

pub fn out_of_memory() -> Raised {
    // SAFETY: it has no arguments.
    unsafe { ffi::PyErr_NoMemory() };
    Raised
}

pub fn integer(value: i64) -> Outcome {
    // SAFETY: any value is valid.
    Ok(unsafe { ffi::PyLong_FromLongLong(value) })
}

pub fn integers(values: &[i64]) -> Outcome {
    // SAFETY: the tuple is new, each index is inside it, and it takes over each item.
    unsafe {
        let tuple = ffi::PyTuple_New(values.len() as isize);
        if tuple.is_null() {
            return Err(Raised);
        }
        for (index, &value) in values.iter().enumerate() {
            let item = ffi::PyLong_FromLongLong(value);
            if item.is_null() {
                ffi::Py_DecRef(tuple);
                return Err(Raised);
            }
            ffi::PyTuple_SetItem(tuple, index as isize, item);
        }
        Ok(tuple)
    }
}

pub fn text(value: &CStr) -> Outcome {
    // SAFETY: the text ends with a zero.
    Ok(unsafe { ffi::PyUnicode_FromString(value.as_ptr()) })
}

pub fn capsule(stream: Stream) -> Outcome {
    unsafe extern "C" fn free(capsule: *mut PyObject) {
        // SAFETY: the capsule owns the box, and this is its last use.
        drop(unsafe {
            Box::from_raw(ffi::PyCapsule_GetPointer(capsule, CAPSULE.as_ptr()).cast::<Stream>())
        });
    }
    let pointer = Box::into_raw(Box::new(stream));
    // SAFETY: the name is static, and the box has one owner: the capsule, if it was made.
    unsafe {
        let capsule = ffi::PyCapsule_New(pointer.cast(), CAPSULE.as_ptr(), Some(free));
        if capsule.is_null() {
            drop(Box::from_raw(pointer));
        }
        Ok(capsule)
    }
}
