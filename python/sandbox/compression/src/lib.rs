//! The module `_alongside_compression`: the streams of bzip2, xz and Zstandard, with the libraries'
//! own status codes. `alongside._inside.stdlib.compression` makes CPython's classes from them.
//!
//! It uses the C API directly, because every function here is compiled for each image, and every
//! table entry is set for each instance.

mod bzip2;
mod python;
mod xz;
mod zstd;

use std::ptr::null_mut;

use pyo3_ffi::{PyMethodDef, PyModule_Create, PyModuleDef, PyModuleDef_HEAD_INIT, PyObject};

use crate::python::{Arguments, Outcome, function, integers};

enum Stream {
    Bzip2(bzip2::Stream),
    Xz(xz::Stream),
    Zstd(zstd::Stream),
}

/// What one call of a library did.
struct Step {
    status: i64,
    read: usize,
    written: usize,
}

/// `step(stream, action, input, output) -> (status, read, written)`
fn step(arguments: &mut Arguments) -> Outcome {
    let (action, input) = (arguments.integer(1)? as u32, arguments.buffer(2)?);
    let mut output = arguments.writable_buffer(3)?;
    let output = output.bytes_apart_from(&input)?;
    let step = match arguments.stream(0)? {
        Stream::Bzip2(stream) => stream.step(action, input.bytes(), output),
        Stream::Xz(stream) => stream.step(action, input.bytes(), output),
        Stream::Zstd(stream) => stream.step(action, input.bytes(), output),
    };
    integers(&[step.status, step.read as i64, step.written as i64])
}

static mut FUNCTIONS: [PyMethodDef; 15] = [
    function!(c"step", step),
    function!(c"bzip2", bzip2::open),
    function!(c"xz", xz::open),
    function!(c"xz_check", xz::check),
    function!(c"xz_preset", xz::preset),
    function!(c"zstd", zstd::open),
    function!(c"zstd_set", zstd::set),
    function!(c"zstd_load", zstd::load),
    function!(c"zstd_pledge", zstd::pledge),
    function!(c"zstd_reset", zstd::reset),
    function!(c"zstd_bounds", zstd::bounds),
    function!(c"zstd_frame", zstd::frame),
    function!(c"zstd_train", zstd::train),
    function!(c"zstd_error", zstd::error),
    PyMethodDef::zeroed(),
];

static mut MODULE: PyModuleDef = PyModuleDef {
    m_base: PyModuleDef_HEAD_INIT,
    m_name: c"_alongside_compression".as_ptr(),
    m_doc: std::ptr::null(),
    m_size: -1,
    m_methods: (&raw mut FUNCTIONS).cast(),
    m_slots: null_mut(),
    m_traverse: None,
    m_clear: None,
    m_free: None,
};

#[unsafe(no_mangle)]
extern "C" fn PyInit__alongside_compression() -> *mut PyObject {
    // SAFETY: only the interpreter calls this, and only it uses the definition afterwards.
    unsafe { PyModule_Create(&raw mut MODULE) }
}
