//! Calls that have been submitted.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use alongside::{Pending, Value};
use alongside_protocol::sync::Mutex;
use pyo3::exceptions::PyTimeoutError;
use pyo3::prelude::*;

use crate::array::Array;
use crate::error::{OrRaise, raise_in};
use crate::events::Queue;
use crate::to_python::to_python;
use crate::wait::{seconds, wait_for};

type Watch = Pin<Box<dyn std::future::Future<Output = ()> + Send>>;

#[pyclass(frozen, module = "alongside._native")]
pub(crate) struct Future {
    pending: Arc<Pending<Value>>,
    events: Arc<Queue>,
    is_snapshot: bool,
    /// Each keeps the waker for one token registered.
    watches: Mutex<BTreeMap<u64, Watch>>,
}

impl Future {
    pub(crate) fn new(pending: Pending<Value>, events: Arc<Queue>) -> Self {
        Self { pending: Arc::new(pending), events, is_snapshot: false, watches: Mutex::default() }
    }

    pub(crate) fn of_snapshot(pending: Pending<Value>, events: Arc<Queue>) -> Self {
        Self { is_snapshot: true, ..Self::new(pending, events) }
    }

    /// Waits until the call has ended and what it printed is logged.
    fn wait(&self, context: &Bound<'_, PyAny>, timeout: Option<f64>) -> PyResult<()> {
        let py = context.py();
        let limit = timeout.map(|timeout| seconds(py, "timeout", timeout)).transpose()?;
        if !settle(py, &self.pending, limit)? {
            let seconds = timeout.unwrap_or_default();
            return Err(PyTimeoutError::new_err(format!(
                "the call has not ended after {seconds} seconds"
            )));
        }
        self.events.log(context)
    }
}

/// Waits for a call to end, or for `timeout`, and says whether it has. Ctrl-C cancels the call.
pub(crate) fn settle(
    py: Python<'_>,
    pending: &Pending<Value>,
    timeout: Option<Duration>,
) -> PyResult<bool> {
    if pending.is_done() {
        return Ok(true);
    }
    let waited = wait_for(py, timeout.unwrap_or(Duration::MAX), pending.done());
    Ok(waited.inspect_err(|_| pending.cancel())?.is_some())
}

#[pymethods]
impl Future {
    fn done(&self) -> bool {
        self.pending.is_done()
    }

    fn devices(&self) -> Vec<u32> {
        self.pending.devices().iter().map(|device| device.id()).collect()
    }

    fn cancel(&self) {
        self.pending.cancel();
    }

    fn result<'py>(
        &self,
        context: &Bound<'py, PyAny>,
        timeout: Option<f64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.wait(context, timeout)?;
        let result = self.pending.result().map_err(|error| raise_in(context, &error))?;
        match self.is_snapshot {
            true => crate::snapshot::to_bytes(context.py(), result),
            false => to_python(context, result, self.pending.signature().result.success()),
        }
    }

    fn per_device<'py>(
        &self,
        context: &Bound<'py, PyAny>,
        timeout: Option<f64>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.wait(context, timeout)?;
        let py = context.py();
        let own = |result| match result {
            Ok(value) => to_python(context, value, self.pending.signature().result.success()),
            Err(error) => Ok(raise_in(context, &error).into_value(py).into_bound(py).into_any()),
        };
        self.pending.per_device().into_iter().map(own).collect()
    }

    fn arrays(&self, py: Python<'_>) -> PyResult<Vec<Array>> {
        Ok(self.pending.arrays().or_raise(py)?.iter().cloned().map(Array).collect())
    }

    /// Has `token` announced among the events when the call ends.
    fn announce(&self, token: u64) {
        let waker = Waker::from(Arc::new(Announcer(self.events.clone(), token)));
        let pending = self.pending.clone();
        let mut watch: Watch = Box::pin(async move { pending.done().await });
        // Held until the watch is there to be removed.
        let mut watches = self.watches.lock();
        match watch.as_mut().poll(&mut Context::from_waker(&waker)).is_ready() {
            true => waker.wake(),
            false => _ = watches.insert(token, watch),
        }
    }

    /// Stops waiting for the sake of `token`, which may have been announced already.
    fn unwatch(&self, token: u64) {
        self.watches.lock().remove(&token);
    }
}

struct Announcer(Arc<Queue>, u64);

impl Wake for Announcer {
    fn wake(self: Arc<Self>) {
        self.0.announce(self.1);
    }
}
