//! The files in an image, and making the memory that its instances share cheap to start from.

use std::arch::wasm32::memory_size;
use std::ffi::c_void;
use std::hint::black_box;

use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

const PAGE_BYTES: usize = 4096;
const WASM_PAGE_BYTES: usize = 64 << 10;

unsafe extern "C" {
    fn _Py_SetImmortal(object: *mut PyObject);
    fn malloc(size: usize) -> *mut c_void;
    fn free(block: *mut c_void);
}

/// Bytes of the image's archive, which lies outside linear memory.
#[pyfunction]
pub(crate) fn read_archive(
    py: Python<'_>,
    offset: usize,
    length: usize,
) -> PyResult<Bound<'_, PyBytes>> {
    let copy = black_box(alongside_copy_archive as extern "C" fn(*mut u8, usize, usize));
    PyBytes::new_with(py, length, |bytes| {
        copy(bytes.as_mut_ptr(), offset, length);
        Ok(())
    })
}

/// `_builder/patches.py` gives this its body, a `memory.init`, which Rust cannot express.
#[unsafe(no_mangle)]
extern "C" fn alongside_copy_archive(target: *mut u8, offset: usize, length: usize) {
    black_box((target, offset, length));
    std::process::abort();
}

/// Stops counting references to an object, so that using it does not copy its page.
#[pyfunction]
pub(crate) fn make_immortal(object: &Bound<'_, PyAny>) {
    // SAFETY: The object is alive, and now always will be.
    unsafe { _Py_SetImmortal(object.as_ptr()) };
}

/// Zeroes the heap's large free blocks, which an image then need not store, and uses up its small
/// ones. An instance would otherwise copy a shared page for nearly every object that it makes.
#[pyfunction]
pub(crate) fn tidy_heap() {
    let end = memory_size(0) * WASM_PAGE_BYTES;
    let large = take_all(16 * PAGE_BYTES, end);
    for size in [PAGE_BYTES, 1024, 256, 64, 28, 12] {
        take_all(size, end);
    }
    let mut next = large;
    while !next.is_null() {
        // SAFETY: `take_all` made a list of blocks of this size, linked by their first words.
        unsafe {
            let block = next;
            next = block.cast::<*mut c_void>().read();
            black_box(block).write_bytes(0, 16 * PAGE_BYTES);
            free(black_box(block));
        }
    }
}

/// Allocates blocks until one lies past `end`, and links them by their first words.
fn take_all(size: usize, end: usize) -> *mut c_void {
    let mut last = std::ptr::null_mut();
    loop {
        // SAFETY: A block is written only if it was allocated, and holds at least a pointer.
        unsafe {
            let block = black_box(malloc(size));
            if block.is_null() || block.addr() + size > end {
                free(block);
                return last;
            }
            block.cast::<*mut c_void>().write(last);
            last = block;
        }
    }
}
