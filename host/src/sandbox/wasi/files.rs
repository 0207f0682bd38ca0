//! Opening files, within the guests' share of the process's descriptors.

use alongside_protocol::ErrorKind;
use wasmtime::Result;
use wasmtime::component::{LinkerInstance, Resource};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags,
};

use crate::sandbox::descriptors::Reservation;
use crate::sandbox::guest::Guest;

type Request = (Resource<Descriptor>, PathFlags, String, OpenFlags, DescriptorFlags);

pub(super) fn define(filesystem: &mut LinkerInstance<Guest>) -> Result<()> {
    filesystem.func_wrap_async("[method]descriptor.open-at", |mut store, request: Request| {
        Box::new(async move { Ok((open(store.data_mut(), request).await?,)) })
    })
}

async fn open(
    guest: &mut Guest,
    (directory, path_flags, path, open_flags, flags): Request,
) -> Result<Result<Resource<Descriptor>, ErrorCode>> {
    // WASI has no code for too many open files. Ending the instance also frees those that it holds.
    let reservation = Reservation::new(ErrorKind::OutOfMemory)?;
    let mut filesystem = guest.filesystem();
    let opened = match filesystem.open_at(directory, path_flags, path, open_flags, flags).await {
        Ok(opened) => opened,
        Err(error) => return error.downcast().map(Err),
    };
    reservation.keep_for(match filesystem.table.get(&opened)? {
        Descriptor::File(it) => &it.file,
        Descriptor::Dir(it) => &it.dir,
    });
    Ok(Ok(opened))
}
