//! The order of steps in an object store, which cannot rename a folder.
//!
//! Shards are written where they will stay, under the save's own id. Writing the manifest commits
//! them, since a file in a store appears whole. Nothing here could stop another program's save, so
//! only shards that can never be committed again are removed.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::folder::{self, MANIFEST};

pub fn commit(name: &str, id: &str, files: &[String], manifest: &[u8]) -> Result<()> {
    folder::check_files(&folder::data(name, id), files)?;
    let replaced = folder::current_id(name).filter(|it| folder::is_id(it) && it != id);
    fs::write(Path::new(name).join(MANIFEST), manifest).context("cannot write the manifest")?;
    replaced.map_or(Ok(()), |replaced| discard(name, &replaced))
}

pub fn discard(name: &str, id: &str) -> Result<()> {
    folder::remove(&folder::data(name, id))
}
