//! Every method of WASI's descriptors, each for a node in a store or else for a local file.

use alongside_protocol::Stream;
use wasmtime::Result;
use wasmtime::component::{LinkerInstance, Resource, ResourceType};
use wasmtime_wasi::WasiView;
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Advice, DescriptorFlags, DirectoryEntry, ErrorCode, HostDescriptor, NewTimestamp, OpenFlags,
    PathFlags,
};
use wasmtime_wasi::p2::{FsError, FsResult};

use super::node::{Fd, Node, identity, stat_of};
use super::place::Place;
use crate::runtime::capability::files::{self, cached, growth, listings};
use crate::runtime::sandbox::Guest;

/// Each row has a method's name and parameters, what it does for a node, and what it does otherwise.
macro_rules! methods {
    (
        $filesystem:ident, $guest:ident, $fd:ident, $node:ident:
        $($name:literal($($parameter:ident: $ty:ty),*) => $in_store:expr, else $local:expr;)*
    ) => {$(
        $filesystem.func_wrap_async(
            concat!("[method]descriptor.", $name),
            |mut store, ($fd, $($parameter),*): (Fd, $($ty),*)| Box::new(async move {
                let $guest = store.data_mut();
                let result: FsResult<_> = async {
                    match Node::of($guest, &$fd) {
                        #[allow(unused_variables, reason = "some methods do nothing for a node")]
                        Some($node) => $in_store,
                        None => $local,
                    }
                }.await;
                Ok((growth::for_guest(result)?,))
            }),
        )?;
    )*};
}

/// Replaces the definitions for local files, which must have been made already.
pub(in super::super) fn define(filesystem: &mut LinkerInstance<Guest>) -> Result<()> {
    methods! { filesystem, guest, fd, node:
        "open-at"(follow: PathFlags, path: String, how: OpenFlags, flags: DescriptorFlags) =>
            open(guest, node.at(&path).await?, how, flags).await,
            else for_host(files::open(guest, (fd, follow, path, how, flags)).await);
        "read-directory"() => {
                let (types, charge) = node.directory()?.list().await?;
                let entries = types.into_iter().map(|(name, type_)| Ok(DirectoryEntry { type_, name }));
                listings::hold(guest, entries.collect(), charge).map_err(FsError::trap)
            },
            else for_host(listings::list(guest, fd).await);

        "get-flags"() => Ok(node.flags()), else guest.filesystem().get_flags(fd).await;
        "get-type"() => Ok(node.stat().await.type_), else guest.filesystem().get_type(fd).await;
        "stat"() => Ok(node.stat().await), else guest.filesystem().stat(fd).await;
        "stat-at"(follow: PathFlags, path: String) =>
            Ok(stat_of(&node.at(&path).await?.entry().await?)),
            else guest.filesystem().stat_at(fd, follow, path).await;
        "metadata-hash"() =>
            Ok(identity(node.place())),
            else guest.filesystem().metadata_hash(fd).await;
        "metadata-hash-at"(follow: PathFlags, path: String) =>
            Ok(identity(&node.directory()?.join(&path)?)),
            else guest.filesystem().metadata_hash_at(fd, follow, path).await;
        "readlink-at"(path: String) =>
            node.at(&path).await?.entry().await.and(Err(ErrorCode::Invalid.into())),
            else guest.filesystem().readlink_at(fd, path).await;

        "read"(length: u64, offset: u64) =>
            node.read(offset, length).await,
            else guest.filesystem().read(fd, length, offset).await;
        "read-via-stream"(offset: u64) =>
            Ok(guest.ctx().table.push(node.input(offset)?)?),
            else cached::stream(guest, fd, offset);
        "advise"(offset: u64, length: u64, advice: Advice) =>
            Ok(()),
            else guest.filesystem().advise(fd, offset, length, advice).await;

        "write"(bytes: Vec<u8>, offset: u64) =>
            node.write(offset, &bytes).await,
            else growth::write(guest, (fd, bytes, offset)).await;
        "write-via-stream"(offset: u64) =>
            Ok(guest.ctx().table.push(node.output(Some(offset))?)?),
            else growth::stream(guest, fd, Some(offset));
        "append-via-stream"() =>
            Ok(guest.ctx().table.push(node.output(None)?)?),
            else growth::stream(guest, fd, None);
        "set-size"(length: u64) =>
            node.set_size(length).await,
            else growth::set_size(guest, (fd, length)).await;
        "sync"() => Ok(()), else guest.filesystem().sync(fd).await;
        "sync-data"() => Ok(()), else guest.filesystem().sync_data(fd).await;

        // A store sets the times itself. To refuse would break each function that copies a file.
        "set-times"(read: NewTimestamp, changed: NewTimestamp) =>
            Ok(node.place().changeable().map(drop)?),
            else guest.filesystem().set_times(fd, read, changed).await;
        "set-times-at"(follow: PathFlags, path: String, read: NewTimestamp, changed: NewTimestamp) =>
            node.at(&path).await?.changeable()?.entry().await.map(drop),
            else guest.filesystem().set_times_at(fd, follow, path, read, changed).await;

        "create-directory-at"(path: String) =>
            node.at(&path).await?.create_directory().await,
            else growth::create_directory(guest, (fd, path)).await;
        "remove-directory-at"(path: String) =>
            node.at(&path).await?.remove_directory().await,
            else guest.filesystem().remove_directory_at(fd, path).await;
        "unlink-file-at"(path: String) =>
            node.at(&path).await?.remove_file().await,
            else guest.filesystem().unlink_file_at(fd, path).await;
        "rename-at"(path: String, to: Fd, new_path: String) => {
                let to = Node::of(guest, &to).ok_or(ErrorCode::CrossDevice)?;
                node.at(&path).await?.rename(&to.at(&new_path).await?).await
            },
            else {
                let to = local(guest, to)?;
                growth::rename(guest, (fd, path, to, new_path)).await
            };
        "link-at"(follow: PathFlags, path: String, to: Fd, new_path: String) =>
            Err(ErrorCode::Unsupported.into()),
            else {
                let to = local(guest, to)?;
                growth::link(guest, (fd, follow, path, to, new_path)).await
            };
        "symlink-at"(target: String, path: String) =>
            Err(ErrorCode::Unsupported.into()),
            else growth::symlink(guest, (fd, target, path)).await;
    }
    filesystem.func_wrap_async(
        "[method]descriptor.is-same-object",
        |mut store, (one, other)| {
            Box::new(async move { Ok((is_same(store.data_mut(), one, other).await?,)) })
        },
    )?;
    filesystem.resource_async("descriptor", ResourceType::host::<Descriptor>(), |mut store, rep| {
        Box::new(async move { close(store.data_mut(), Resource::new_own(rep)).await })
    })
}

async fn open(
    guest: &mut Guest,
    place: Place,
    how: OpenFlags,
    flags: DescriptorFlags,
) -> FsResult<Fd> {
    let opened = Node::open(place.clone(), how, flags).await;
    // `glob` and `os.walk` hide this error, so a mistyped URL would pass for a data set with no files.
    let is_absent = |error: &FsError| matches!(error.downcast_ref(), Some(ErrorCode::NoEntry));
    if place.is_root() && opened.as_ref().is_err_and(is_absent) {
        let warning = format!("there is nothing under {place}\n");
        guest.capabilities.stdio.printer.print(Stream::Stderr, warning.as_bytes());
    }
    Ok(opened?.hold(guest)?)
}

async fn is_same(guest: &mut Guest, one: Fd, other: Fd) -> Result<bool> {
    match [&one, &other].map(|fd| Node::of(guest, fd).map(|node| node.place().to_string())) {
        [None, None] => guest.filesystem().is_same_object(one, other).await,
        [one, other] => Ok(one == other),
    }
}

/// WASI's `close` has no result, so an upload that fails ends the call.
async fn close(guest: &mut Guest, descriptor: Fd) -> Result<()> {
    if Node::of(guest, &descriptor).is_none() {
        return HostDescriptor::drop(&mut guest.filesystem(), descriptor);
    }
    let node = guest.ctx().table.delete(Resource::<Node>::new_own(descriptor.rep()))?;
    node.close().await
}

/// The second directory of a method whose first is local.
fn local(guest: &mut Guest, directory: Fd) -> Result<Fd, ErrorCode> {
    if Node::of(guest, &directory).is_none() { Ok(directory) } else { Err(ErrorCode::CrossDevice) }
}

/// The reverse of [`growth::for_guest`].
fn for_host<T>(result: Result<Result<T, ErrorCode>>) -> FsResult<T> {
    Ok(result.map_err(FsError::trap)??)
}
