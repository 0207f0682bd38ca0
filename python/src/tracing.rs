//! The warning for an eager call that is made while JAX traces a function.

use alongside::wit::Signature;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;

static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
static IS_TRACING: PyOnceLock<Py<PyAny>> = PyOnceLock::new();

const HELPERS: &str = "alongside._jax.tracing";

/// Until the program imports JAX, this runs no Python code.
pub(crate) fn warn_if_tracing(py: Python<'_>, signature: &Signature) -> PyResult<()> {
    if MODULES.import(py, "sys", "modules")?.contains(intern!(py, "jax"))?
        && IS_TRACING.import(py, HELPERS, "is_tracing")?.call0()?.is_truthy()?
    {
        py.import(HELPERS)?.call_method1("warn", (signature.path(),))?;
    }
    Ok(())
}
