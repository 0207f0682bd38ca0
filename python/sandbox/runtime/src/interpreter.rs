//! The component's exports, each of which calls the function of that name in a Python module.

use std::ffi::CStr;

use pyo3::call::PyCallArgs;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyString};

use crate::alongside::guest::arrays::Tensor;
use crate::exports::alongside::python::interpreter::Guest;
use crate::tensor::Handle;

static SERVER: PyOnceLock<Py<PyAny>> = PyOnceLock::new();

/// Names the module that answers. Its functions give a traceback, as a `str`, in place of raising.
#[pyfunction]
pub(crate) fn serve(server: Bound<'_, PyAny>) {
    SERVER.get_or_init(server.py(), || server.unbind());
}

/// The instance's environment variables, each as `NAME=VALUE`. libc still has those of the build.
#[pyfunction]
pub(crate) fn environment() -> Vec<String> {
    unsafe extern "C" {
        fn __wasilibc_deinitialize_environ();
        fn __wasilibc_get_environ() -> *const *const std::ffi::c_char;
    }
    // SAFETY: There is one thread, and libc gives a list of strings that ends with a null pointer.
    unsafe {
        __wasilibc_deinitialize_environ();
        let list = __wasilibc_get_environ();
        let entries = (0..).map(|nth| *list.add(nth)).take_while(|entry| !entry.is_null());
        entries.map(|entry| CStr::from_ptr(entry).to_string_lossy().into_owned()).collect()
    }
}

struct Interpreter;

crate::export!(Interpreter with_types_in crate);

impl Guest for Interpreter {
    fn alongside_load(program: Option<Tensor>, bytecode: Vec<u8>) -> Result<Vec<u8>, String> {
        Python::attach(|py| {
            let compiled = ask(intern!(py, "load"), (program.map(Handle::from), bytecode))?;
            bytes(&compiled).map_err(|error| error.to_string())
        })
    }

    fn alongside_call(
        request: Vec<u8>,
        tensors: Vec<Tensor>,
    ) -> Result<(Vec<u8>, Vec<Tensor>), String> {
        Python::attach(|py| {
            let handles: Vec<_> = tensors.into_iter().map(Handle::from).collect();
            let reply = ask(intern!(py, "call"), (request, handles))?;
            unpack(&reply).map_err(|error| error.to_string())
        })
    }

    fn alongside_close() {
        Python::attach(|py| drop(ask(intern!(py, "close"), ())));
    }
}

fn ask<'py>(
    name: &Bound<'py, PyString>,
    arguments: impl PyCallArgs<'py>,
) -> Result<Bound<'py, PyAny>, String> {
    let server = SERVER.get(name.py()).ok_or("the image has no server")?.bind(name.py());
    let answer = server.call_method1(name, arguments).map_err(|error| error.to_string())?;
    match answer.cast::<PyString>() {
        Ok(traceback) => Err(traceback.to_string_lossy().into_owned()),
        Err(_) => Ok(answer),
    }
}

fn unpack(reply: &Bound<'_, PyAny>) -> PyResult<(Vec<u8>, Vec<Tensor>)> {
    let (value, handles): (Bound<'_, PyAny>, Vec<Bound<'_, Handle>>) = reply.extract()?;
    let tensors = handles.iter().map(|handle| handle.borrow_mut().take());
    Ok((bytes(&value)?, tensors.collect::<PyResult<_>>()?))
}

/// A copy, or a `MemoryError` where `to_vec` would abort.
fn bytes(object: &Bound<'_, PyAny>) -> PyResult<Vec<u8>> {
    let source = object.cast::<PyBytes>()?.as_bytes();
    let mut copy = Vec::new();
    copy.try_reserve_exact(source.len())
        .map_err(|_| pyo3::exceptions::PyMemoryError::new_err("the result does not fit"))?;
    copy.extend_from_slice(source);
    Ok(copy)
}
