//! Snapshots, which Python sees as bytes or as files.

use std::io::Write;
use std::path::PathBuf;

use alongside::bindings::{snapshot_from_parts, snapshot_from_result, snapshot_pieces};
use alongside::{Bytes, Error, ErrorKind, Snapshot, Value};
use alongside_protocol::allocation;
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
            Self::Bytes(bytes) => {
                let mut copy = allocation::vec(bytes.len())?;
                copy.extend_from_slice(&bytes);
                Snapshot::from_bytes(copy)
            }
            Self::File(path) => Snapshot::load(path),
        });
        opened.or_raise(py)
    }

    /// As [`open`](Self::open), without a copy, for a snapshot that no host will be given.
    fn view(self, py: Python<'_>) -> PyResult<Snapshot> {
        let Self::Bytes(bytes) = self else { return self.open(py) };
        let bytes = Bytes::from_owner(bytes);
        py.detach(|| Snapshot::from_bytes(bytes.clone())).or_raise(py)
    }
}

/// Writes a snapshot straight into Python's bytes, so that it is copied only once.
fn encode<'py>(py: Python<'py>, snapshot: &Snapshot) -> PyResult<Bound<'py, PyBytes>> {
    let pieces = py.detach(|| snapshot_pieces(snapshot));
    let length = pieces.iter().map(Bytes::len).sum();
    let fill = |mut rest: &mut [u8]| {
        Ok(py.detach(|| pieces.iter().try_for_each(|piece| rest.write_all(piece)))?)
    };
    let no_room = |_| {
        let message = format!("this process has no memory for a snapshot of {length} bytes");
        Error::new(ErrorKind::Limit, message)
    };
    PyBytes::new_with(py, length, fill).map_err(no_room).or_raise(py)
}

/// The result of a snapshot's call, as bytes.
pub(crate) fn to_bytes(py: Python<'_>, result: Value) -> PyResult<Bound<'_, PyAny>> {
    let snapshot = snapshot_from_result(result).or_raise(py)?;
    Ok(encode(py, &snapshot)?.into_any())
}

/// One snapshot of those that several processes took, given the part with each device's state.
#[pyfunction]
pub(crate) fn join_snapshots(
    py: Python<'_>,
    parts: Vec<Saved>,
    part_indices: Vec<usize>,
) -> PyResult<Bound<'_, PyBytes>> {
    let parts = parts.into_iter().map(|part| part.view(py)).collect::<PyResult<Vec<_>>>()?;
    encode(py, &snapshot_from_parts(&parts, &part_indices).or_raise(py)?)
}

#[pyfunction]
pub(crate) fn save_snapshot(py: Python<'_>, saved: Saved, path: PathBuf) -> PyResult<()> {
    let snapshot = saved.view(py)?;
    py.detach(|| snapshot.save(path)).or_raise(py)
}
