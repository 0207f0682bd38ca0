//! The directories that an object was given, and the files in them.
//!
//! `directories` decides which may be given, `descriptors` limits how many files all guests have
//! open, and `listings` counts a directory's listing as the guest's memory.

mod descriptors;
mod directories;
mod listings;

use alongside_protocol::{ErrorKind, Fault};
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
use super::{Capability, Grant, wasi};
use crate::runtime::sandbox::Guest;

type OpenAt = (Resource<Descriptor>, PathFlags, String, OpenFlags, DescriptorFlags);

pub(crate) struct Files {
    /// One descriptor for each directory that the guest was given.
    _preopened: Vec<Reservation>,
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
        listings::define(&mut filesystem)
    }

    fn grant(Grant { runtime, settings, wasi }: &mut Grant<'_>) -> Result<Self, Fault> {
        let directories = &settings.options.directories;
        let reservations = directories.iter().map(|_| Reservation::new(ErrorKind::Limit));
        let files = Self { _preopened: reservations.collect::<Result<_, _>>()? };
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
    let mut filesystem = guest.filesystem();
    let opened = match filesystem.open_at(directory, path_flags, path, open_flags, flags).await {
        Ok(opened) => opened,
        Err(error) => return error.downcast().map(Err),
    };
    reservation.keep_for(match filesystem.table.get(&opened)? {
        Descriptor::File(file) => &file.file,
        Descriptor::Dir(directory) => &directory.dir,
    });
    Ok(Ok(opened))
}
