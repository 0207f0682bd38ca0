//! Directory listings, which the host holds whole, and so count as the guest's memory.

use std::vec;

use wasmtime::Result;
use wasmtime::component::{LinkerInstance, Resource, ResourceType};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::types::{DirectoryEntry, ErrorCode, HostDescriptor};

use crate::limits::Charge;
use crate::runtime::sandbox::{Guest, Handle, Held};

/// What an entry takes beside its name, the allocator's overhead included.
pub(super) const ENTRY_BYTES: usize = 64;

pub(super) struct Listing {
    entries: vec::IntoIter<Result<DirectoryEntry, ErrorCode>>,
    _charge: Charge,
}

pub(super) fn define(filesystem: &mut LinkerInstance<Guest>) -> Result<()> {
    filesystem.resource(
        "directory-entry-stream",
        ResourceType::host::<Held<Listing>>(),
        |mut store, rep| store.data_mut().take::<Listing>(Resource::new_own(rep)).map(drop),
    )?;
    filesystem.func_wrap_async(
        "[method]descriptor.read-directory",
        |mut store, (directory,)| {
            Box::new(async move { Ok((list(store.data_mut(), directory).await?,)) })
        },
    )?;
    filesystem.func_wrap(
        "[method]directory-entry-stream.read-directory-entry",
        |mut store, (this,): (Handle<Listing>,)| {
            Ok((store.data_mut().get_mut(&this)?.entries.next().transpose(),))
        },
    )
}

pub(super) async fn list(
    guest: &mut Guest,
    directory: Resource<Descriptor>,
) -> Result<Result<Handle<Listing>, ErrorCode>> {
    let is_in_scratch = guest.capabilities.files.is_in_scratch(&directory);
    let mut filesystem = guest.filesystem();
    let listed = match filesystem.read_directory(directory).await {
        Ok(listed) => filesystem.table.delete(listed)?,
        Err(error) => return error.downcast().map(Err),
    };
    let mut charge = Charge::empty(&guest.limiter.budget);
    let mut entries = Vec::new();
    for entry in listed {
        charge.grow(ENTRY_BYTES + entry.as_ref().map_or(0, |entry| entry.name.len()))?;
        entries.push(match entry {
            Ok(entry) => Ok(entry),
            Err(error) => Err(error.downcast()?),
        });
    }
    // A fork's copy must have its parent's order, which some file systems would not give it.
    if is_in_scratch {
        entries.sort_by(|a, b| name(a).cmp(name(b)));
    }
    hold(guest, entries, charge).map(Ok)
}

pub(super) fn hold(
    guest: &mut Guest,
    entries: Vec<Result<DirectoryEntry, ErrorCode>>,
    charge: Charge,
) -> Result<Handle<Listing>> {
    guest.hold(Listing { entries: entries.into_iter(), _charge: charge })
}

fn name(entry: &Result<DirectoryEntry, ErrorCode>) -> &str {
    entry.as_ref().map_or("", |entry| &entry.name)
}
