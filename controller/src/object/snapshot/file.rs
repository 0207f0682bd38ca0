//! A snapshot's bytes on disk.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use bytes::Bytes;

use super::format;
use crate::{Error, Result};

/// Writes `pieces` beside `path`, and gives them its name once they are on disk.
pub(super) fn replace(path: &Path, pieces: &[Bytes]) -> io::Result<()> {
    // Through a link, it is the link's target that is replaced.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let old = fs::metadata(&path).ok();
    let folder = path.parent().filter(|_| old.as_ref().is_none_or(|old| old.is_file()));
    let folder = folder.ok_or_else(|| io::Error::other("it is not a regular file"))?;

    let mut temporary = tempfile::Builder::new()
        .prefix(".snapshot-")
        .make_in(folder, |name| File::create_new(name))?;
    if let Some(old) = old {
        temporary.as_file().set_permissions(old.permissions())?;
    }
    pieces.iter().try_for_each(|piece| temporary.write_all(piece))?;
    temporary.as_file().sync_all()?;
    temporary.persist(&path)?;
    File::open(folder)?.sync_all()
}

/// Reads no more than the preamble of a file that is not a snapshot, or is of the wrong size.
pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |error: io::Error| Error::io("cannot read the snapshot", &error);
    let file = File::open(path).map_err(unreadable)?;
    let mut bytes = Vec::new();
    (&file).take(format::PREAMBLE_BYTES as u64).read_to_end(&mut bytes).map_err(unreadable)?;
    let declared = format::declared_length(&bytes)?;
    // A pipe has no length, so the declared one bounds the reading too.
    let metadata = file.metadata().map_err(unreadable)?;
    if metadata.is_file() {
        format::check_length(metadata.len(), declared)?;
    }
    file.take(declared).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}
