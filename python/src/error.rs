//! From the controller's errors to the package's exceptions.

use alongside::{Error, ErrorKind, Value};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;

use crate::to_python::to_python;

/// The exception for an error.
pub(crate) fn raise(py: Python<'_>, error: &Error) -> PyErr {
    exception(py, error, None).map_or_else(|failed| failed, PyErr::from_value)
}

/// As [`raise`], with the value of a guest's `err`, which `context` helps to convert.
pub(crate) fn raise_in(context: &Bound<'_, PyAny>, error: &Error) -> PyErr {
    let value = error.guest_value::<Value>().and_then(Result::ok);
    let value = value
        .zip(error.guest_value_type())
        .map(|(value, ty)| to_python(context, value, ty))
        .transpose();
    let made = value.and_then(|value| exception(context.py(), error, value));
    made.map_or_else(|failed| failed, PyErr::from_value)
}

pub(crate) fn invalid(py: Python<'_>, message: impl Into<String>) -> PyErr {
    raise(py, &Error::new(ErrorKind::InvalidArgument, message))
}

/// Python's `MemoryError` as the package's error for a limit, and any other as it is.
pub(crate) fn as_limit(py: Python<'_>, error: PyErr) -> PyErr {
    if !error.is_instance_of::<PyMemoryError>(py) {
        return error;
    }
    let limit = raise(py, &Error::new(ErrorKind::Limit, "Python has no memory for the value"));
    limit.set_cause(py, Some(error));
    limit
}

fn exception<'py>(
    py: Python<'py>,
    error: &Error,
    value: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let progress: Vec<_> =
        error.progress().iter().map(|(device, state)| (device.id(), state.to_string())).collect();
    let place = (error.device().map(|device| device.id()), error.class(), error.method());
    let details = (error.guest_backtrace(), value, progress);
    py.import("alongside._errors")?
        .call_method1("make", (error.kind().as_str(), error.to_string(), place, details))
}

pub(crate) trait OrRaise<T> {
    fn or_raise(self, py: Python<'_>) -> PyResult<T>;
}

impl<T, E: Into<Error>> OrRaise<T> for Result<T, E> {
    fn or_raise(self, py: Python<'_>) -> PyResult<T> {
        self.map_err(|error| raise(py, &error.into()))
    }
}
