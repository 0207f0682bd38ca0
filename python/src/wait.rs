//! Waiting without the GIL, and without missing Ctrl-C.

use std::pin::pin;
use std::time::{Duration, Instant};

use alongside::bindings::block_for;
use pyo3::prelude::*;

/// How long a signal may go unnoticed.
const SLICE: Duration = Duration::from_millis(50);

/// Waits for `future`. A signal handler's exception drops it.
pub(crate) fn wait<T: Send>(py: Python<'_>, future: impl Future<Output = T> + Send) -> PyResult<T> {
    let mut future = pin!(future);
    loop {
        if let Some(value) = wait_for(py, Duration::MAX, future.as_mut())? {
            return Ok(value);
        }
    }
}

/// As [`wait`], for `timeout` at most.
pub(crate) fn wait_for<T: Send>(
    py: Python<'_>,
    timeout: Duration,
    future: impl Future<Output = T> + Send,
) -> PyResult<Option<T>> {
    let (mut future, mut slice, mut started) = (pin!(future), timeout.min(SLICE), None);
    loop {
        if let Some(value) = py.detach(|| block_for(slice, future.as_mut())) {
            return Ok(Some(value));
        }
        py.check_signals()?;
        // The clock is read only once a slice has passed, which most calls never see.
        let waited = started.get_or_insert_with(Instant::now).elapsed() + timeout.min(SLICE);
        match timeout.saturating_sub(waited) {
            Duration::ZERO => return Ok(None),
            left => slice = left.min(SLICE),
        }
    }
}

/// Seconds as a duration.
pub(crate) fn seconds(py: Python<'_>, what: &str, seconds: f64) -> PyResult<Duration> {
    if seconds == f64::INFINITY {
        return Ok(Duration::MAX);
    }
    Duration::try_from_secs_f64(seconds).map_err(|_| {
        crate::error::invalid(py, format!("`{what}` must be a number of seconds, not {seconds}"))
    })
}
