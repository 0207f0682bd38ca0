//! Reading a local file on the guest's own thread, where the system has the bytes in memory.
//!
//! Wasmtime hands each read to another thread, as a disk could hold up the device's other guests.
//! For a few KiB, that costs many times what the read does.

use bytes::Bytes;
use wasmtime::Result;
use wasmtime::component::{LinkerInstance, Resource, ResourceTable};
use wasmtime_wasi::WasiView;
use wasmtime_wasi::filesystem::{
    Descriptor, File, WasiFilesystemCtx, WasiFilesystemCtxView, WasiFilesystemView,
};
use wasmtime_wasi::p2::bindings::filesystem::types::HostDescriptor;
use wasmtime_wasi::p2::{
    DynInputStream, FsResult, InputStream, Pollable, StreamError, StreamResult,
};

use super::growth;
use crate::runtime::sandbox::Guest;

/// As in Wasmtime's own stream.
const MAX_READ_BYTES: usize = 64 << 10;

struct CachedStream {
    file: File,
    offset: u64,
    /// Wasmtime's stream, for one read that would wait or fail.
    waiting: Option<DynInputStream>,
}

pub(super) fn define(filesystem: &mut LinkerInstance<Guest>) -> Result<()> {
    filesystem.func_wrap("[method]descriptor.read-via-stream", |mut store, (descriptor, offset)| {
        Ok((growth::for_guest(stream(store.data_mut(), descriptor, offset))?,))
    })
}

pub(super) fn stream(
    guest: &mut Guest,
    descriptor: Resource<Descriptor>,
    offset: u64,
) -> FsResult<Resource<DynInputStream>> {
    let Descriptor::File(file) = guest.ctx().table.get(&descriptor)? else {
        return guest.filesystem().read_via_stream(descriptor, offset);
    };
    let stream: DynInputStream =
        Box::new(CachedStream { file: file.clone(), offset, waiting: None });
    Ok(guest.ctx().table.push(stream)?)
}

impl CachedStream {
    fn read_at_once(&self, size: usize) -> Option<StreamResult<Bytes>> {
        if self.waiting.is_some() || size == 0 {
            return None;
        }
        let bytes = read_cached(&self.file.file, self.offset, size.min(MAX_READ_BYTES))?;
        Some(if bytes.is_empty() { Err(StreamError::Closed) } else { Ok(bytes.into()) })
    }

    /// A file's end does not close this stream for good, since the file may grow.
    fn advance(&mut self, read: StreamResult<Bytes>) -> StreamResult<Bytes> {
        if !read.as_ref().is_ok_and(Bytes::is_empty) {
            self.waiting = None;
        }
        read.inspect(|bytes| self.offset += bytes.len() as u64)
    }

    fn waiting(&mut self) -> StreamResult<&mut DynInputStream> {
        let stream = match self.waiting.take() {
            Some(stream) => stream,
            None => wasmtimes_stream(self.file.clone(), self.offset).map_err(StreamError::Trap)?,
        };
        Ok(self.waiting.insert(stream))
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for CachedStream {
    async fn ready(&mut self) {
        if let Ok(stream) = self.waiting() {
            stream.ready().await;
        }
    }
}

#[wasmtime_wasi::async_trait]
impl InputStream for CachedStream {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let read = self.read_at_once(size).unwrap_or_else(|| self.waiting()?.read(size));
        self.advance(read)
    }

    async fn blocking_read(&mut self, size: usize) -> StreamResult<Bytes> {
        let read = match self.read_at_once(size) {
            Some(read) => read,
            None => self.waiting()?.blocking_read(size).await,
        };
        self.advance(read)
    }

    async fn cancel(&mut self) {
        if let Some(stream) = &mut self.waiting {
            stream.cancel().await;
        }
    }
}

/// Its type is private, and is made only in a table.
fn wasmtimes_stream(file: File, offset: u64) -> Result<DynInputStream> {
    let (mut ctx, mut table) = (WasiFilesystemCtx::default(), ResourceTable::new());
    let descriptor = table.push(Descriptor::File(file))?;
    let mut view = WasiFilesystemCtxView { ctx: &mut ctx, table: &mut table };
    let stream = view.read_via_stream(descriptor, offset)?;
    Ok(table.delete(stream)?)
}

/// Fewer than `size` bytes only at the file's end, since programs take a short read for that.
#[cfg(target_os = "linux")]
fn read_cached(file: &std::fs::File, offset: u64, size: usize) -> Option<Vec<u8>> {
    use rustix::io::{ReadWriteFlags, preadv2};

    // To this call, the largest offset means the descriptor's own position.
    i64::try_from(offset).ok()?;
    let mut bytes = vec![0; size];
    let buffers = &mut [std::io::IoSliceMut::new(&mut bytes)];
    let count = preadv2(file, buffers, offset, ReadWriteFlags::NOWAIT).ok()?;
    bytes.truncate(count);
    let is_end = || file.metadata().is_ok_and(|file| file.len() == offset + count as u64);
    (count == size || is_end()).then_some(bytes)
}

#[cfg(not(target_os = "linux"))]
fn read_cached(_: &std::fs::File, _: u64, _: usize) -> Option<Vec<u8>> {
    None
}
