//! The functions of WASI that can make a directory hold more, which its quota must allow.
//!
//! Where a descriptor has no quota, each is Wasmtime's own.

use std::fs::File;
use std::io;
use std::sync::Arc;

use wasmtime::Result;
use wasmtime::component::{LinkerInstance, Resource};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::types::{ErrorCode, HostDescriptor, PathFlags};
use wasmtime_wasi::p2::{DynOutputStream, FsResult};

use super::quota::Quota;
use super::quota_stream::QuotaStream;
use crate::runtime::sandbox::Guest;

type Fd = Resource<Descriptor>;

/// Defines each as the method of a descriptor that WASI calls by this name.
macro_rules! methods {
    ($filesystem:ident: $($name:literal => $function:ident,)*) => {$(
        $filesystem.func_wrap_async(concat!("[method]descriptor.", $name), |mut store, request| {
            Box::new(async move { Ok((for_guest($function(store.data_mut(), request).await)?,)) })
        })?;
    )*};
}

pub(super) fn define(filesystem: &mut LinkerInstance<Guest>) -> Result<()> {
    methods! { filesystem:
        "write" => write,
        "set-size" => set_size,
        "create-directory-at" => create_directory,
        "symlink-at" => symlink,
        "link-at" => link,
        "rename-at" => rename,
    }
    filesystem.func_wrap("[method]descriptor.write-via-stream", |mut store, (file, offset)| {
        Ok((for_guest(stream(store.data_mut(), file, Some(offset)))?,))
    })?;
    filesystem.func_wrap("[method]descriptor.append-via-stream", |mut store, (file,)| {
        Ok((for_guest(stream(store.data_mut(), file, None))?,))
    })
}

/// Takes the room for a new entry at `path`, unless there is one already.
pub(super) async fn add_entry(guest: &mut Guest, directory: &Fd, path: &str) -> FsResult<()> {
    let Some(quota) = guest.capabilities.files.quota(directory) else { return Ok(()) };
    let (directory, flags) = (Resource::new_borrow(directory.rep()), PathFlags::SYMLINK_FOLLOW);
    if guest.filesystem().stat_at(directory, flags, path.to_owned()).await.is_ok() {
        return Ok(());
    }
    blocking(move || quota.add_entry()).await
}

pub(super) async fn write(
    guest: &mut Guest,
    (file, bytes, offset): (Fd, Vec<u8>, u64),
) -> FsResult<u64> {
    let Some((quota, file)) = limited(guest, &file)? else {
        return guest.filesystem().write(file, bytes, offset).await;
    };
    let length = bytes.len() as u64;
    blocking(move || quota.write(&file, &bytes, Some(offset))).await.map(|()| length)
}

pub(super) async fn set_size(guest: &mut Guest, (file, length): (Fd, u64)) -> FsResult<()> {
    match limited(guest, &file)? {
        Some((quota, file)) => blocking(move || quota.set_length(&file, length)).await,
        None => guest.filesystem().set_size(file, length).await,
    }
}

pub(super) fn stream(
    guest: &mut Guest,
    file: Fd,
    offset: Option<u64>,
) -> FsResult<Resource<DynOutputStream>> {
    match (limited(guest, &file)?, offset) {
        (Some((quota, file)), _) => {
            let stream: DynOutputStream = Box::new(QuotaStream::new(quota, file, offset));
            Ok(guest.filesystem().table.push(stream)?)
        }
        (None, Some(offset)) => guest.filesystem().write_via_stream(file, offset),
        (None, None) => guest.filesystem().append_via_stream(file),
    }
}

pub(super) async fn create_directory(
    guest: &mut Guest,
    (directory, path): (Fd, String),
) -> FsResult<()> {
    add_entry(guest, &directory, &path).await?;
    guest.filesystem().create_directory_at(directory, path).await
}

pub(super) async fn symlink(
    guest: &mut Guest,
    (directory, target, path): (Fd, String, String),
) -> FsResult<()> {
    add_entry(guest, &directory, &path).await?;
    guest.filesystem().symlink_at(directory, target, path).await
}

pub(super) async fn link(
    guest: &mut Guest,
    (from, flags, old_path, to, new_path): (Fd, PathFlags, String, Fd, String),
) -> FsResult<()> {
    common_quota(guest, &from, &to)?;
    add_entry(guest, &to, &new_path).await?;
    guest.filesystem().link_at(from, flags, old_path, to, new_path).await
}

pub(super) async fn rename(
    guest: &mut Guest,
    (from, old_path, to, new_path): (Fd, String, Fd, String),
) -> FsResult<()> {
    let quota = common_quota(guest, &from, &to)?;
    let _held = match &quota {
        Some(quota) => Some(quota.hold().await),
        None => None,
    };
    guest.filesystem().rename_at(from, old_path, to, new_path).await
}

/// Directories with different quotas are as two file systems are, between which programs copy.
fn common_quota(guest: &Guest, from: &Fd, to: &Fd) -> FsResult<Option<Quota>> {
    match [from, to].map(|directory| guest.capabilities.files.quota(directory)) {
        [Some(from), Some(to)] if !from.is_same(&to) => Err(ErrorCode::CrossDevice.into()),
        // One without a quota is read-only, and Wasmtime refuses that.
        [quota, _] => Ok(quota),
    }
}

/// A file that lies under a quota, and so in a writable directory.
fn limited(guest: &mut Guest, file: &Fd) -> FsResult<Option<(Quota, Arc<File>)>> {
    let Some(quota) = guest.capabilities.files.quota(file) else { return Ok(None) };
    Ok(match guest.filesystem().table.get(file)? {
        Descriptor::File(file) => Some((quota, file.file.clone())),
        Descriptor::Dir(_) => None,
    })
}

async fn blocking(work: impl FnOnce() -> io::Result<()> + Send + 'static) -> FsResult<()> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(io::Error::other).flatten()?)
}

/// Tells an error that the guest is to see from one that ends it.
pub(super) fn for_guest<T>(result: FsResult<T>) -> Result<Result<T, ErrorCode>> {
    result.map(Ok).or_else(|error| error.downcast().map(Err))
}
