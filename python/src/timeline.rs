//! Recording a timeline, for `alongside.trace`.

use std::path::PathBuf;

use alongside::bindings;
use alongside_protocol::sync::Mutex;
use pyo3::prelude::*;

use crate::error::OrRaise;

#[pyclass(frozen, module = "alongside._native")]
pub(crate) struct Trace(Mutex<Option<bindings::Trace>>);

#[pymethods]
impl Trace {
    #[new]
    fn new(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        let trace = py.detach(|| bindings::Trace::start(path)).or_raise(py)?;
        Ok(Self(Mutex::new(Some(trace))))
    }

    /// Writes the file, and gives a warning for each thing that it lacks.
    fn finish(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        let trace = self.0.lock().take();
        py.detach(|| trace.map_or(Ok(Vec::new()), bindings::Trace::finish)).or_raise(py)
    }
}
