//! A stream that writes to a file under its directory's quota.

use std::fs::File;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use tokio::task::{JoinHandle, spawn_blocking};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use super::quota::Quota;

/// As much as Wasmtime's own streams take at once.
const MAX_WRITE_BYTES: usize = 1 << 20;

pub(super) struct QuotaStream {
    quota: Quota,
    file: Arc<File>,
    /// Where the next write goes, unless all go to the end.
    offset: Option<u64>,
    state: State,
}

enum State {
    Ready,
    Writing(JoinHandle<io::Result<()>>),
    /// With the cause, until the guest has been told.
    Failed(Option<io::Error>),
}

impl QuotaStream {
    pub(super) fn new(quota: Quota, file: Arc<File>, offset: Option<u64>) -> Self {
        Self { quota, file, offset, state: State::Ready }
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for QuotaStream {
    async fn ready(&mut self) {
        if let State::Writing(task) = &mut self.state {
            let written = task.await.map_err(io::Error::other).flatten();
            self.state = written.map_or_else(|error| State::Failed(Some(error)), |()| State::Ready);
        }
    }
}

#[wasmtime_wasi::async_trait]
impl OutputStream for QuotaStream {
    fn check_write(&mut self) -> StreamResult<usize> {
        match &mut self.state {
            State::Ready => Ok(MAX_WRITE_BYTES),
            State::Writing(_) => Ok(0),
            State::Failed(cause) => Err(cause.take().map_or(StreamError::Closed, |cause| {
                StreamError::LastOperationFailed(cause.into())
            })),
        }
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.len() > self.check_write()? {
            return Err(StreamError::trap("the guest wrote more than `check-write` allowed"));
        }
        if !bytes.is_empty() {
            let (quota, file, offset) = (self.quota.clone(), self.file.clone(), self.offset);
            self.offset = offset.map(|offset| offset.saturating_add(bytes.len() as u64));
            self.state = State::Writing(spawn_blocking(move || quota.write(&file, &bytes, offset)));
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.check_write().map(drop)
    }

    /// So that a guest cannot pile up writes by dropping their streams.
    async fn cancel(&mut self) {
        self.ready().await;
    }
}
