//! The directories that an object was given, and the files in them.
//!
//! | Module | Its part |
//! |---|---|
//! | `directories` | decides which may be given |
//! | `scratch` | makes a private one |
//! | `preopens` | hands them to the guest |
//! | `descriptors` | limits how many files all guests have open |
//! | `listings` | counts a directory's listing as the guest's memory |
//! | `quota` | limits what a writable directory holds |
//! | `growth`, `quota_stream` | apply that limit to WASI's functions |
//! | `cached` | makes small reads quick |
//! | `stores` | serves the directories that are URLs |

mod cached;
mod descriptors;
mod directories;
mod growth;
mod listings;
mod preopens;
mod quota;
mod quota_stream;
mod scratch;
#[cfg_attr(not(feature = "object-stores"), path = "no_stores.rs")]
mod stores;

use std::fmt::Display;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Weak;
use std::{env, io};

use alongside_protocol::{ErrorKind, Fault, Options};
use rustc_hash::FxHashMap;
use wasmtime::Result;
use wasmtime::component::{Linker, Resource, ResourceType};
use wasmtime_wasi::FsPerms;
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags,
};

pub(super) use self::descriptors::Reservation;
pub use self::directories::Allowed;
pub(crate) use self::directories::Directories;
use self::directories::unopenable;
use self::quota::Quota;
use self::scratch::Scratch;
#[cfg(feature = "object-stores")]
pub(crate) use self::stores::Buckets;
use self::stores::Stores;
use super::{Capability, Duplicate, Grant, wasi};
use crate::runtime::sandbox::Guest;

type OpenAt = (Resource<Descriptor>, PathFlags, String, OpenFlags, DescriptorFlags);

#[derive(Default)]
pub(crate) struct Files {
    /// One descriptor for each directory that the guest was given.
    _preopened: Vec<Reservation>,
    quota_bytes: Option<u64>,
    /// The guest's /tmp, and how much that may hold.
    scratch: Option<(Scratch, u64)>,
    /// Whether it has asked for its directories, without which it can reach none.
    was_asked: bool,
    /// The directories that it was given, once it has asked for them.
    roots: Vec<Weak<File>>,
    /// By the descriptor's place in WASI's table. Each new descriptor replaces what was there.
    quotas: FxHashMap<u32, Option<Quota>>,
    stores: Stores,
}

impl Files {
    pub(crate) fn scratch(&self) -> Option<PathBuf> {
        self.scratch.as_ref().map(|(scratch, _)| scratch.path().to_owned())
    }

    /// Whether the guest may have changed any of its directories so far.
    pub(crate) fn may_have_written(&self, options: &Options) -> bool {
        let can_write = options.directories.values().any(|directory| directory.writable)
            || options.store_directories.values().any(|directory| directory.writable);
        (can_write && self.was_asked)
            || self.scratch.as_ref().is_some_and(|(scratch, _)| !scratch.is_empty())
    }

    /// Unlike dropping, this holds up no other guest.
    pub(crate) async fn remove_scratch(&mut self) {
        if let Some((scratch, _)) = self.scratch.take() {
            scratch.remove().await;
        }
    }

    fn quota(&self, descriptor: &Resource<Descriptor>) -> Option<Quota> {
        self.quotas.get(&descriptor.rep())?.clone()
    }

    fn is_in_scratch(&self, descriptor: &Resource<Descriptor>) -> bool {
        self.quota(descriptor).is_some_and(|quota| quota.is_scratch)
    }

    fn set_quota(&mut self, descriptor: &Resource<Descriptor>, quota: Option<Quota>) {
        if self.quota_bytes.is_some() || self.scratch.is_some() {
            self.quotas.insert(descriptor.rep(), quota);
        }
    }
}

impl Capability for Files {
    fn link(linker: &mut Linker<Guest>) -> Result<()> {
        let mut filesystem = wasi::interface(linker, "filesystem/types")?;
        filesystem.func_wrap_async(
            "[method]descriptor.open-at",
            |mut store, request: OpenAt| {
                Box::new(async move { Ok((open(store.data_mut(), request).await?,)) })
            },
        )?;
        cached::define(&mut filesystem)?;
        listings::define(&mut filesystem)?;
        growth::define(&mut filesystem)?;
        stores::define(&mut filesystem)?;
        preopens::define(linker)
    }

    fn grant(Grant { runtime, settings, wasi }: &mut Grant<'_>) -> Result<Self, Fault> {
        let directories = &settings.options.directories;
        let scratch_bytes = settings.options.scratch_bytes;
        let count = directories.len() + usize::from(scratch_bytes.is_some());
        let reservations = (0..count).map(|_| Reservation::new(ErrorKind::Limit));
        let no_scratch = |error: &dyn Display| {
            let message = format!("cannot make a /tmp in {:?}: {error}", env::temp_dir());
            Fault::new(ErrorKind::Limit, message + "; set the host's TMPDIR")
        };
        let scratch = scratch_bytes.map(|_| Scratch::new()).transpose();
        let files = Self {
            _preopened: reservations.collect::<Result<_, _>>()?,
            quota_bytes: settings.options.write_quota_bytes,
            scratch: scratch.map_err(|error| no_scratch(&error))?.zip(scratch_bytes),
            stores: Stores::grant(runtime, settings)?,
            ..Self::default()
        };
        for (guest_path, directory) in directories {
            let granted = runtime.directories.open(directory)?;
            let perms = if directory.writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
            wasi.preopened_dir(granted.path(), guest_path, perms)
                .map_err(|error| unopenable(&directory.path, error.root_cause()))?;
        }
        if let Some((scratch, _)) = &files.scratch {
            wasi.preopened_dir(scratch.path(), Options::SCRATCH_PATH, FsPerms::ReadWrite)
                .map_err(|error| no_scratch(error.root_cause()))?;
        }
        Ok(files)
    }

    fn duplicate(
        guest: &mut Guest,
        ty: ResourceType,
        representation: u32,
    ) -> Option<Result<Duplicate, &'static str>> {
        (ty == ResourceType::host::<Descriptor>())
            .then(|| preopens::duplicate(guest, &Resource::new_borrow(representation)))
    }
}

/// Copies what the first guest's /tmp holds into the second's, if they have any.
pub(crate) async fn copy_scratch(paths: Option<(PathBuf, PathBuf)>) -> io::Result<()> {
    let Some((from, to)) = paths else { return Ok(()) };
    tokio::task::spawn_blocking(move || scratch::copy(&from, &to)).await?
}

/// Opens a file within the guests' share of the process's descriptors.
async fn open(
    guest: &mut Guest,
    (directory, path_flags, path, open_flags, flags): OpenAt,
) -> Result<Result<Resource<Descriptor>, ErrorCode>> {
    // WASI has no code for too many open files. Ending the instance also frees those that it holds.
    let reservation = Reservation::new(ErrorKind::OutOfMemory)?;
    if open_flags.contains(OpenFlags::CREATE)
        && let Err(error) = growth::add_entry(guest, &directory, &path).await
    {
        return error.downcast().map(Err);
    }
    let quota = guest.capabilities.files.quota(&directory);
    let mut filesystem = guest.filesystem();
    let opened = match filesystem.open_at(directory, path_flags, path, open_flags, flags).await {
        Ok(opened) => opened,
        Err(error) => return error.downcast().map(Err),
    };
    let file = match filesystem.table.get(&opened)? {
        Descriptor::File(file) => file.file.clone(),
        Descriptor::Dir(directory) => directory.dir.clone(),
    };
    reservation.keep_for(&file);
    if let Some(quota) = &quota {
        quota.hold().await.add_open(&file);
    }
    guest.capabilities.files.set_quota(&opened, quota);
    Ok(Ok(opened))
}
