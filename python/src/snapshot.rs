//! Snapshots, which Python sees as bytes or as files.

use std::path::PathBuf;

use alongside::bindings::{snapshot_from_parts, snapshot_from_result};
use alongside::{Snapshot, Value};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::error::OrRaise;

#[derive(FromPyObject)]
pub(crate) enum Saved {
    Bytes(PyBackedBytes),
    File(PathBuf),
}

impl Saved {
    pub(crate) fn open(self, py: Python<'_>) -> PyResult<Snapshot> {
        let opened = py.detach(|| match self {
            // Copied, so that no thread of a host is ever left to free a Python object.
            Self::Bytes(bytes) => Snapshot::from_bytes(bytes.to_vec()),
            Self::File(path) => Snapshot::load(path),
        });
        opened.or_raise(py)
    }
}

/// The result of a snapshot's call, as bytes.
pub(crate) fn to_bytes(py: Python<'_>, result: Value) -> PyResult<Bound<'_, PyAny>> {
    let snapshot = snapshot_from_result(result).or_raise(py)?;
    Ok(PyBytes::new(py, &py.detach(|| snapshot.to_bytes())).into_any())
}

/// One snapshot of those that several processes took, given the part with each device's state.
#[pyfunction]
pub(crate) fn join_snapshots(
    py: Python<'_>,
    parts: Vec<Saved>,
    part_indices: Vec<usize>,
) -> PyResult<Bound<'_, PyBytes>> {
    let parts = parts.into_iter().map(|part| part.open(py)).collect::<PyResult<Vec<_>>>()?;
    let joined =
        py.detach(|| snapshot_from_parts(&parts, &part_indices).map(|whole| whole.to_bytes()));
    Ok(PyBytes::new(py, &joined.or_raise(py)?))
}

#[pyfunction]
pub(crate) fn save_snapshot(py: Python<'_>, saved: Saved, path: PathBuf) -> PyResult<()> {
    let snapshot = saved.open(py)?;
    py.detach(|| snapshot.save(path)).or_raise(py)
}
