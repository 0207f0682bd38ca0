//! The files and directories that a store's keys stand for.
//!
//! A key is a file, and a prefix of other keys is a directory. If a name is both, it is the file,
//! unless that is empty: some tools mark a directory with an empty object.

use std::collections::BTreeMap;

use alongside_protocol::Fault;
use object_store::list::{PaginatedListOptions, PaginatedListResult};
use object_store::path::Path;
use object_store::{Error, ObjectMeta, ObjectStoreExt};
use wasmtime_wasi::p2::bindings::filesystem::types::{DescriptorType, ErrorCode};
use wasmtime_wasi::p2::{FsError, FsResult};

use super::place::Place;
use crate::limits::Charge;
use crate::runtime::capability::files::listings::ENTRY_BYTES;

pub(super) enum Entry {
    File(ObjectMeta),
    Directory,
}

/// The names in a directory.
struct Names {
    directory: Path,
    types: BTreeMap<String, DescriptorType>,
    charge: Charge,
}

impl Place {
    /// What is here, if anything is.
    pub(super) async fn find(&self) -> FsResult<Option<Entry>> {
        let found = self.lookup().await?;
        self.check_parents(found.is_some()).await?;
        match found {
            Some(Entry::File(_)) if self.must_be_directory => Err(ErrorCode::NotDirectory.into()),
            found => Ok(found),
        }
    }

    /// What this key stands for, whatever path led to it.
    pub(super) async fn lookup(&self) -> FsResult<Option<Entry>> {
        if self.mount.keeps(&self.key) || self.is_root() && self.mount.writable {
            return Ok(Some(Entry::Directory));
        }
        let object = if self.is_root() { None } else { self.head().await? };
        if object.as_ref().is_none_or(|object| object.size == 0) && self.is_prefix().await? {
            return Ok(Some(Entry::Directory));
        }
        Ok(object.map(Entry::File))
    }

    pub(super) async fn entry(&self) -> FsResult<Entry> {
        Ok(self.find().await?.ok_or(ErrorCode::NoEntry)?)
    }

    /// The names in this directory, in order, and the guest's memory that they count as.
    pub(super) async fn list(&self) -> FsResult<(BTreeMap<String, DescriptorType>, Charge)> {
        let charge = Charge::empty(&self.mount.allowance.memory);
        let mut names = Names { directory: self.key.clone(), types: BTreeMap::new(), charge };
        let mut page_token = None;
        loop {
            let page = self.page(Some("/"), page_token, None).await?;
            for object in page.result.objects {
                names.add_file(&object).map_err(FsError::trap)?;
            }
            for prefix in page.result.common_prefixes {
                names.add(&prefix, DescriptorType::Directory).map_err(FsError::trap)?;
            }
            page_token = page.page_token;
            if page_token.is_none() {
                break;
            }
        }
        for kept in self.mount.kept_directories() {
            names.add(&kept, DescriptorType::Directory).map_err(FsError::trap)?;
        }
        Ok(names.finish())
    }

    /// This place, if the guest may change what is here.
    pub(super) fn changeable(&self) -> Result<&Self, ErrorCode> {
        if self.mount.writable { Ok(self) } else { Err(ErrorCode::NotPermitted) }
    }

    pub(super) async fn create_directory(&self) -> FsResult<()> {
        let named = Self { must_be_directory: false, ..self.changeable()?.clone() };
        if self.finished().is_err() || named.find().await?.is_some() {
            return Err(ErrorCode::Exist.into());
        }
        self.mount.keep_directory(&self.key).map_err(FsError::trap)
    }

    pub(super) async fn remove_directory(&self) -> FsResult<()> {
        match self.changeable()?.entry().await? {
            Entry::File(_) => Err(ErrorCode::NotDirectory.into()),
            Entry::Directory if self.is_root() => Err(ErrorCode::Busy.into()),
            Entry::Directory if self.holds_anything().await? => Err(ErrorCode::NotEmpty.into()),
            Entry::Directory => {
                self.remove_marker().await?;
                self.mount.kept.lock().remove(&self.key);
                self.keep_parent()
            }
        }
    }

    pub(super) async fn remove_file(&self) -> FsResult<()> {
        let Entry::File(_) = self.changeable()?.finished()?.entry().await? else {
            return Err(ErrorCode::IsDirectory.into());
        };
        let removed = self.request(|client, key| async move { client.delete(&key).await });
        removed.await.map_err(|error| FsError::trap(self.failure("remove", &error)))?;
        self.keep_parent()
    }

    /// Copies a file in the store, and removes the old one. For anything else the guest is told to
    /// copy, as between two file systems.
    pub(super) async fn rename(&self, to: &Self) -> FsResult<()> {
        to.changeable()?.finished()?;
        let is_file = matches!(self.changeable()?.finished()?.entry().await?, Entry::File(_));
        if !is_file || !self.shares_bucket(to) {
            return Err(ErrorCode::CrossDevice.into());
        }
        if to.must_be_directory {
            return Err(ErrorCode::NotDirectory.into());
        }
        if self.key == to.key {
            return Ok(());
        }
        if let Some(Entry::Directory) = to.find().await? {
            return Err(ErrorCode::IsDirectory.into());
        }
        let to = to.key.clone();
        let renamed = self.request(|client, key| async move { client.rename(&key, &to).await });
        renamed.await.map_err(|error| FsError::trap(self.failure("rename", &error)))?;
        self.keep_parent()
    }

    /// Removes the empty object that marks this directory. A server that has real directories
    /// removes the directory, which it would otherwise go on listing for a while.
    async fn remove_marker(&self) -> FsResult<()> {
        let marker = self.head().await?;
        if marker.as_ref().is_some_and(|object| object.size > 0) {
            return Ok(());
        }
        match self.request(|client, key| async move { client.delete(&key).await }).await {
            Err(error) if marker.is_some() => Err(FsError::trap(self.failure("remove", &error))),
            _ => Ok(()),
        }
    }

    /// So that a directory outlasts its last entry, as a local one does.
    fn keep_parent(&self) -> FsResult<()> {
        let parent = self.key.parent().unwrap_or_default();
        self.mount.keep_directory(&parent).map_err(FsError::trap)
    }

    pub(super) async fn head(&self) -> FsResult<Option<ObjectMeta>> {
        match self.request(|client, key| async move { client.head(&key).await }).await {
            Ok(object) => Ok(Some(object)),
            Err(Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(FsError::trap(self.failure("open", &error))),
        }
    }

    /// This looks at keys and not at names, as some servers list an emptied directory for a while.
    async fn is_prefix(&self) -> FsResult<bool> {
        let mut page_token = None;
        loop {
            let page = match self.try_page(None, page_token, Some(1)).await {
                // There is a key, though it is one that no guest could name.
                Err(Error::InvalidPath { .. }) => return Ok(true),
                page => page.map_err(|error| FsError::trap(self.failure("list", &error)))?,
            };
            let is_empty = page.result.objects.is_empty();
            // A store may answer with an empty page, and more after it.
            if !is_empty || page.page_token.is_none() {
                return Ok(!is_empty || self.key.is_root());
            }
            page_token = page.page_token;
        }
    }

    /// A directory's own marker does not count.
    async fn holds_anything(&self) -> FsResult<bool> {
        let is_beneath = |key: &Path| *key != self.key && key.prefix_matches(&self.key);
        let mut found = self.mount.kept.lock().keys().any(is_beneath);
        found |= self.mount.unfinished.lock().iter().any(is_beneath);
        let mut page_token = None;
        while !found {
            let page = self.page(None, page_token, Some(2)).await?;
            found = page.result.objects.iter().any(|object| is_beneath(&object.location));
            page_token = page.page_token;
            if page_token.is_none() {
                break;
            }
        }
        Ok(found)
    }

    async fn page(
        &self,
        delimiter: Option<&'static str>,
        page_token: Option<String>,
        max_keys: Option<usize>,
    ) -> FsResult<PaginatedListResult> {
        let page = self.try_page(delimiter, page_token, max_keys).await;
        page.map_err(|error| FsError::trap(self.failure("list", &error)))
    }

    async fn try_page(
        &self,
        delimiter: Option<&'static str>,
        page_token: Option<String>,
        max_keys: Option<usize>,
    ) -> Result<PaginatedListResult, Error> {
        let delimiter = delimiter.map(Into::into);
        let options = PaginatedListOptions { delimiter, max_keys, page_token, ..<_>::default() };
        let page = self.request(|client, key| async move {
            let prefix = (!key.is_root()).then(|| format!("{key}/"));
            client.list_paginated(prefix.as_deref(), options).await
        });
        let mut page = page.await?;
        page.page_token.take_if(|token| token.is_empty());
        Ok(page)
    }
}

impl Names {
    /// Stands for an empty object, until it is known whether that marks a directory.
    const EMPTY: DescriptorType = DescriptorType::Unknown;

    fn add_file(&mut self, object: &ObjectMeta) -> Result<(), Fault> {
        let ty = if object.size == 0 { Self::EMPTY } else { DescriptorType::RegularFile };
        self.add(&object.location, ty)
    }

    /// Adds the name in this directory that leads to `key`, if there is one.
    fn add(&mut self, key: &Path, ty: DescriptorType) -> Result<(), Fault> {
        let name = key.prefix_match(&self.directory).and_then(|mut names| names.next());
        let Some(name) = name else { return Ok(()) };
        self.charge.grow(ENTRY_BYTES + name.as_ref().len())?;
        let known = self.types.entry(name.as_ref().to_owned()).or_insert(ty);
        if *known == Self::EMPTY || ty == DescriptorType::RegularFile {
            *known = ty;
        }
        Ok(())
    }

    fn finish(mut self) -> (BTreeMap<String, DescriptorType>, Charge) {
        for ty in self.types.values_mut().filter(|ty| **ty == Self::EMPTY) {
            *ty = DescriptorType::RegularFile;
        }
        (self.types, self.charge)
    }
}
