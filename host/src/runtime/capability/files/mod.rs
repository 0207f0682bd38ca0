//! The directories that an object was given, and the files in them.
//!
//! `directories` decides which may be given, `descriptors` limits how many files all guests have
//! open, and `listings` counts a directory's listing as the guest's memory. `quota` limits what a
//! writable directory holds, and `growth` and `quota_stream` apply that to WASI's functions.

mod descriptors;
mod directories;
mod growth;
mod listings;
mod quota;
mod quota_stream;

use alongside_protocol::{ErrorKind, Fault};
use rustc_hash::FxHashMap;
use wasmtime::Result;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::FsPerms;
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags,
};

use self::descriptors::Reservation;
pub use self::directories::Allowed;
pub(crate) use self::directories::Directories;
use self::directories::unopenable;
use self::quota::Quota;
use super::{Capability, Grant, wasi};
use crate::runtime::sandbox::Guest;

type OpenAt = (Resource<Descriptor>, PathFlags, String, OpenFlags, DescriptorFlags);

pub(crate) struct Files {
    /// One descriptor for each directory that the guest was given.
    _preopened: Vec<Reservation>,
    quota_bytes: Option<u64>,
    /// By the descriptor's place in WASI's table. Each new descriptor replaces what was there.
    quotas: FxHashMap<u32, Option<Quota>>,
}

impl Files {
    fn quota(&self, descriptor: &Resource<Descriptor>) -> Option<Quota> {
        self.quotas.get(&descriptor.rep())?.clone()
    }

    fn set_quota(&mut self, descriptor: &Resource<Descriptor>, quota: Option<Quota>) {
        if self.quota_bytes.is_some() {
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
        listings::define(&mut filesystem)?;
        growth::define(&mut filesystem)?;
        growth::define_preopens(linker)
    }

    fn grant(Grant { runtime, settings, wasi }: &mut Grant<'_>) -> Result<Self, Fault> {
        let directories = &settings.options.directories;
        let reservations = directories.iter().map(|_| Reservation::new(ErrorKind::Limit));
        let files = Self {
            _preopened: reservations.collect::<Result<_, _>>()?,
            quota_bytes: settings.options.write_quota_bytes,
            quotas: FxHashMap::default(),
        };
        for (guest_path, directory) in directories {
            let granted = runtime.directories.open(directory)?;
            let perms = if directory.writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
            wasi.preopened_dir(granted.path(), guest_path, perms)
                .map_err(|error| unopenable(&directory.path, error.root_cause()))?;
        }
        Ok(files)
    }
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
