//! WASI's streams over an open object. They have only a position, as a guest makes one for each seek.

use std::sync::Arc;

use alongside_protocol::Fault;
use bytes::Bytes;
use tokio::sync::{Mutex, MutexGuard};
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use super::reader::Reader;
use super::upload::{MAX_WRITE_BYTES, Upload};

pub(super) struct ReadStream {
    pub(super) reader: Arc<Mutex<Reader>>,
    pub(super) offset: u64,
}

pub(super) struct WriteStream {
    pub(super) upload: Arc<Mutex<Upload>>,
    /// Where the next write goes, unless all go to the end.
    pub(super) offset: Option<u64>,
}

#[wasmtime_wasi::async_trait]
impl Pollable for ReadStream {
    async fn ready(&mut self) {
        // The read that follows fails in the same way.
        _ = self.reader.lock().await.wait(self.offset).await;
    }
}

#[wasmtime_wasi::async_trait]
impl InputStream for ReadStream {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let mut reader = lock(&self.reader)?;
        if reader.is_end(self.offset) {
            return Err(StreamError::Closed);
        }
        let bytes = reader.read(self.offset, size as u64).map_err(trap)?;
        self.offset += bytes.len() as u64;
        Ok(bytes.into())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for WriteStream {
    async fn ready(&mut self) {
        self.upload.lock().await.make_room().await;
    }
}

#[wasmtime_wasi::async_trait]
impl OutputStream for WriteStream {
    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(if lock(&self.upload)?.has_room().map_err(trap)? { MAX_WRITE_BYTES } else { 0 })
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.len() > MAX_WRITE_BYTES {
            return Err(StreamError::trap("the guest wrote more than `check-write` allowed"));
        }
        lock(&self.upload)?.write(self.offset, &bytes).map_err(trap)?;
        self.offset = self.offset.map(|offset| offset + bytes.len() as u64);
        Ok(())
    }

    /// Nothing can be seen before the file is closed, so there is nothing to wait for.
    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }
}

/// Only `poll` waits for several streams at once, and it has returned by now.
fn lock<T>(shared: &Mutex<T>) -> StreamResult<MutexGuard<'_, T>> {
    shared.try_lock().map_err(|_| StreamError::trap("a file is used by two calls at once"))
}

fn trap(fault: Fault) -> StreamError {
    StreamError::Trap(fault.into())
}
