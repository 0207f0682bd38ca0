//! What a guest's descriptor points to, if that is in an object store.
//!
//! A node lies in WASI's own table, so it counts towards the same limit as a local file, and goes
//! when that table is emptied.

use std::sync::Arc;

use object_store::{ObjectMeta, PutMode};
use tokio::sync::Mutex;
use wasmtime::component::{Resource, ResourceTableError};
use wasmtime_wasi::WasiView;
use wasmtime_wasi::filesystem::Descriptor;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, DescriptorStat, DescriptorType, ErrorCode, MetadataHashValue, OpenFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};
use xxhash_rust::xxh3::xxh3_64;

use super::place::Place;
use super::reader::Reader;
use super::streams::{ReadStream, WriteStream};
use super::tree::Entry;
use super::upload::{MAX_WRITE_BYTES, Upload};
use crate::runtime::sandbox::Guest;

pub(super) type Fd = Resource<Descriptor>;

#[derive(Clone)]
pub(super) enum Node {
    Directory(Place),
    Reading(Place, DescriptorStat, Arc<Mutex<Reader>>),
    Writing(Place, Arc<Mutex<Upload>>),
}

impl Node {
    /// `None` for a local file or directory.
    pub(super) fn of(guest: &mut Guest, descriptor: &Fd) -> Option<Self> {
        guest.ctx().table.get(&Resource::<Self>::new_borrow(descriptor.rep())).ok().cloned()
    }

    pub(super) fn hold(self, guest: &mut Guest) -> Result<Fd, ResourceTableError> {
        Ok(Resource::new_own(guest.ctx().table.push(self)?.rep()))
    }

    pub(super) async fn open(
        place: Place,
        how: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Self> {
        let (creates, truncates) =
            (how.contains(OpenFlags::CREATE), how.contains(OpenFlags::TRUNCATE));
        let is_exclusive = creates && how.contains(OpenFlags::EXCLUSIVE);
        let writes = truncates || flags.contains(DescriptorFlags::WRITE);
        if creates || writes {
            place.changeable()?;
        }
        if creates && place.must_be_directory {
            place.check_parents(false).await?;
            return Err(ErrorCode::IsDirectory.into());
        }
        let upload = |mode| {
            place.mount.unfinished.lock().insert(place.key.clone());
            Self::Writing(place.clone(), Arc::new(Mutex::new(Upload::new(place.clone(), mode))))
        };
        Ok(match place.finished()?.find().await? {
            None if !creates || how.contains(OpenFlags::DIRECTORY) => Err(ErrorCode::NoEntry)?,
            None => upload(if is_exclusive { PutMode::Create } else { PutMode::Overwrite }),
            Some(_) if is_exclusive => Err(ErrorCode::Exist)?,
            Some(Entry::Directory) if writes => Err(ErrorCode::IsDirectory)?,
            Some(Entry::Directory) => Self::Directory(place),
            Some(_) if how.contains(OpenFlags::DIRECTORY) => Err(ErrorCode::NotDirectory)?,
            Some(_) if truncates => upload(PutMode::Overwrite),
            // One that may read is refused only when it writes. `zipfile` would take a failure
            // here to mean that there is no archive, and replace it.
            Some(_) if writes && !flags.contains(DescriptorFlags::READ) => {
                Err(ErrorCode::Unsupported)?
            }
            Some(Entry::File(object)) => {
                let stat = stat_of_object(&object);
                Self::Reading(place.clone(), stat, Arc::new(Mutex::new(Reader::new(place, object))))
            }
        })
    }

    pub(super) async fn close(self) -> wasmtime::Result<()> {
        let Self::Writing(place, upload) = self else { return Ok(()) };
        place.mount.unfinished.lock().remove(&place.key);
        Ok(upload.lock().await.finish().await?)
    }

    pub(super) fn place(&self) -> &Place {
        let (Self::Directory(place) | Self::Reading(place, ..) | Self::Writing(place, _)) = self;
        place
    }

    pub(super) fn directory(&self) -> Result<&Place, ErrorCode> {
        if let Self::Directory(place) = self { Ok(place) } else { Err(ErrorCode::NotDirectory) }
    }

    pub(super) async fn at(&self, path: &str) -> FsResult<Place> {
        self.directory()?.follow(path).await
    }

    pub(super) fn flags(&self) -> DescriptorFlags {
        match self {
            Self::Directory(place) if place.mount.writable => {
                DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY
            }
            Self::Directory(_) | Self::Reading(..) => DescriptorFlags::READ,
            Self::Writing(..) => DescriptorFlags::WRITE,
        }
    }

    pub(super) async fn stat(&self) -> DescriptorStat {
        match self {
            Self::Directory(_) => stat_of(&Entry::Directory),
            Self::Reading(_, stat, _) => *stat,
            Self::Writing(_, upload) => file_stat(upload.lock().await.length(), None),
        }
    }

    /// The bytes, and whether the file has ended.
    pub(super) async fn read(&self, offset: u64, length: u64) -> FsResult<(Vec<u8>, bool)> {
        let mut reader = self.reader()?.lock().await;
        reader.wait(offset).await.map_err(FsError::trap)?;
        Ok((reader.read(offset, length).map_err(FsError::trap)?, reader.is_end(offset)))
    }

    pub(super) async fn write(&self, offset: u64, bytes: &[u8]) -> FsResult<u64> {
        let mut upload = self.upload()?.lock().await;
        for (start, piece) in
            (offset..=u64::MAX).step_by(MAX_WRITE_BYTES).zip(bytes.chunks(MAX_WRITE_BYTES))
        {
            upload.make_room().await;
            upload.write(Some(start), piece).map_err(FsError::trap)?;
        }
        Ok(bytes.len() as u64)
    }

    pub(super) async fn set_size(&self, length: u64) -> FsResult<()> {
        let is_unchanged = self.upload()?.lock().await.length() == length;
        if is_unchanged { Ok(()) } else { Err(ErrorCode::Unsupported.into()) }
    }

    pub(super) fn input(&self, offset: u64) -> FsResult<DynInputStream> {
        Ok(Box::new(ReadStream { reader: self.reader()?.clone(), offset }))
    }

    pub(super) fn output(&self, offset: Option<u64>) -> FsResult<DynOutputStream> {
        Ok(Box::new(WriteStream { upload: self.upload()?.clone(), offset }))
    }

    fn reader(&self) -> Result<&Arc<Mutex<Reader>>, ErrorCode> {
        match self {
            Self::Reading(_, _, reader) => Ok(reader),
            Self::Writing(..) => Err(ErrorCode::Unsupported),
            Self::Directory(_) => Err(ErrorCode::IsDirectory),
        }
    }

    fn upload(&self) -> Result<&Arc<Mutex<Upload>>, ErrorCode> {
        match self {
            Self::Writing(_, upload) => Ok(upload),
            Self::Reading(..) => Err(ErrorCode::Unsupported),
            Self::Directory(_) => Err(ErrorCode::BadDescriptor),
        }
    }
}

pub(super) fn stat_of(entry: &Entry) -> DescriptorStat {
    match entry {
        Entry::File(object) => stat_of_object(object),
        Entry::Directory => {
            // It has no time. This is 2 January 1980, since ZIP files can hold none before that year.
            let time = Datetime { seconds: 315_619_200, nanoseconds: 0 };
            DescriptorStat { type_: DescriptorType::Directory, ..file_stat(0, Some(time)) }
        }
    }
}

/// A guest's inode number. Its C library asks for that of every name listed, so it takes no request.
pub(super) fn identity(place: &Place) -> MetadataHashValue {
    MetadataHashValue { lower: xxh3_64(place.to_string().as_bytes()), upper: 0 }
}

fn stat_of_object(object: &ObjectMeta) -> DescriptorStat {
    let seconds = object.last_modified.timestamp().try_into().ok();
    // A store's times are whole seconds, and programs take files of one size and time to be equal.
    let tag = object.e_tag.as_ref().map_or(0, |tag| xxh3_64(tag.as_bytes()));
    let nanoseconds = (tag % 1_000_000_000).try_into().unwrap_or_default();
    file_stat(object.size, seconds.map(|seconds| Datetime { seconds, nanoseconds }))
}

fn file_stat(size: u64, time: Option<Datetime>) -> DescriptorStat {
    DescriptorStat {
        type_: DescriptorType::RegularFile,
        link_count: 1,
        size,
        data_access_timestamp: time,
        data_modification_timestamp: time,
        status_change_timestamp: time,
    }
}
