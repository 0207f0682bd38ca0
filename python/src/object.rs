//! Objects.

use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::events::Events;
use crate::future::Future;
use crate::method::Callable;
use crate::sharding::Devices;
use crate::wait::wait;

#[pyclass(frozen, module = "alongside._native")]
pub(crate) struct Object {
    pub(crate) inner: alongside::Object,
}

#[pymethods]
impl Object {
    fn uid(&self) -> u64 {
        self.inner.uid()
    }

    fn on(&self, devices: Devices) -> Self {
        Self { inner: self.inner.on(devices) }
    }

    fn method(&self, py: Python<'_>, name: &str) -> PyResult<Callable> {
        self.inner.method(name).map(Callable).or_raise(py)
    }

    fn snapshot(&self, py: Python<'_>, events: &Events) -> PyResult<Future> {
        let call = self.inner.snapshot().untyped().or_raise(py)?;
        let pending = wait(py, call.submit_async())?.or_raise(py)?;
        Ok(Future::of_snapshot(pending, events.0.clone()))
    }

    fn fork(&self, py: Python<'_>) -> PyResult<Self> {
        Ok(Self { inner: wait(py, self.inner.fork_here())?.or_raise(py)? })
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let closed = wait(py, self.inner.close_here());
        py.detach(|| alongside_xla::forget(&self.inner));
        closed?.or_raise(py)
    }
}
