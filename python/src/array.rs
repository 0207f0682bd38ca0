//! Arrays and their shards.

use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::sharding::Spec;
use crate::tensor::Tensor;
use crate::wait::wait;

#[pyclass(frozen, module = "alongside._native")]
pub(crate) struct Array(pub(crate) alongside::Array);

#[pyclass(frozen, module = "alongside._native")]
pub(crate) struct Shard(alongside::Shard);

#[pymethods]
impl Array {
    fn spec(&self) -> Spec {
        Spec(self.0.spec())
    }

    fn shards(&self) -> Vec<Shard> {
        self.0.shards().into_iter().map(Shard).collect()
    }

    fn read(&self, py: Python<'_>) -> PyResult<Tensor> {
        wait(py, self.0.read_async())?.map(Tensor).or_raise(py)
    }

    /// The data of each shard that this process can address, in the sharding's order.
    fn read_shards(&self, py: Python<'_>) -> PyResult<Vec<Tensor>> {
        let shards = wait(py, self.0.read_shards())?.or_raise(py)?;
        Ok(shards.into_iter().map(Tensor).collect())
    }

    fn ready(&self, py: Python<'_>) -> PyResult<()> {
        wait(py, self.0.ready_async())?.or_raise(py)
    }

    fn label(&self) -> Option<String> {
        self.0.label().map(|label| label.to_string())
    }

    fn labelled(&self, label: Option<&str>) -> Self {
        Self(self.0.clone().labelled(label.map(Into::into).as_ref()))
    }

    fn delete(&self, py: Python<'_>) {
        py.detach(|| self.0.delete());
    }

    fn is_deleted(&self) -> bool {
        self.0.is_deleted()
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}

#[pymethods]
impl Shard {
    fn device(&self) -> u32 {
        self.0.device().id()
    }

    fn index(&self) -> Vec<(usize, usize)> {
        self.0.index().ranges().iter().map(|range| (range.start, range.end)).collect()
    }

    fn replica_id(&self) -> usize {
        self.0.replica_id()
    }

    fn data(&self, py: Python<'_>) -> PyResult<Tensor> {
        wait(py, self.0.data_async())?.map(Tensor).or_raise(py)
    }
}
