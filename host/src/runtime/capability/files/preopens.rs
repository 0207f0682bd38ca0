//! Handing a guest the directories that it was given.

use std::sync::Arc;

use alongside_protocol::Options;
use wasmtime::Result;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::FsPerms;
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::preopens;

use super::quota::Quota;
use super::stores;
use crate::runtime::capability::{Duplicate, wasi};
use crate::runtime::sandbox::Guest;

pub(super) fn define(linker: &mut Linker<Guest>) -> Result<()> {
    wasi::interface(linker, "filesystem/preopens")?.func_wrap("get-directories", |mut store, ()| {
        store.data_mut().capabilities.files.was_asked = true;
        let mut all = directories(store.data_mut())?;
        all.extend(stores::preopens(store.data_mut())?);
        Ok((all,))
    })
}

/// A fork was given the same directories. Any other descriptor has a state that cannot be copied.
pub(super) fn duplicate(
    guest: &mut Guest,
    descriptor: &Resource<Descriptor>,
) -> Result<Duplicate, &'static str> {
    if let Some(duplicate) = stores::duplicate(guest, descriptor) {
        return Ok(duplicate);
    }
    let directory = match guest.filesystem().table.get(descriptor) {
        Ok(Descriptor::Dir(directory)) => Arc::downgrade(&directory.dir),
        _ => return Err("an open file; close that first"),
    };
    let wanted = guest.capabilities.files.roots.iter().position(|root| root.ptr_eq(&directory));
    let wanted = wanted.ok_or("an open directory; close that first")?;
    Ok(Box::new(move |guest| {
        let mut all = directories(guest)?;
        wasmtime::ensure!(wanted < all.len(), "the fork lacks a directory");
        let (kept, _) = all.swap_remove(wanted);
        for (other, _) in all {
            guest.filesystem().table.delete(other)?;
        }
        Ok(kept.rep())
    }))
}

/// A new descriptor of each local one, with its quota, and its path in the guest.
fn directories(guest: &mut Guest) -> Result<Vec<(Resource<Descriptor>, String)>> {
    let directories = preopens::Host::get_directories(&mut guest.filesystem())?;
    guest.capabilities.files.roots.clear();
    for (descriptor, path) in &directories {
        let Descriptor::Dir(root) = guest.filesystem().table.get(descriptor)?.clone() else {
            continue;
        };
        let files = &mut guest.capabilities.files;
        files.roots.push(Arc::downgrade(&root.dir));
        let (limit_bytes, is_scratch) = match &files.scratch {
            Some((_, bytes)) if path == Options::SCRATCH_PATH => (Some(*bytes), true),
            _ => (files.quota_bytes.filter(|_| root.perms == FsPerms::ReadWrite), false),
        };
        let quota = limit_bytes.map(|bytes| Quota::new(root.dir, bytes, is_scratch)).transpose()?;
        files.set_quota(descriptor, quota);
    }
    Ok(directories)
}
