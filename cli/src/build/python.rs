//! Building a Python guest, with the builder that the Python package also uses.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};

use super::Built;
use crate::python;
use crate::status::Status;

/// Gives the component's bytes.
pub(super) fn build(file: &Path) -> Built<Vec<u8>> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let component = scratch.path().join("guest.wasm");
    // Standard output is for the component's path, whatever the guest prints as it is imported.
    Ok(match python::run("alongside._builder", [file, &component], io::stderr())? {
        Status::Success => {
            Ok(fs::read(component).context("the guest's file exited as it was imported")?)
        }
        failure => Err(failure),
    })
}

pub(super) fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "py")
}

/// The files of `folder` that mark something as colocated, in order.
pub(super) fn guests_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let marks = |line: &str| line.starts_with('@') && line.contains("colocated");
    let entries =
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut files: Vec<_> = entries
        .filter_map(|entry| Some(entry.ok()?.path()))
        .filter(|it| is_source(it) && fs::read_to_string(it).is_ok_and(|it| it.lines().any(marks)))
        .collect();
    files.sort();
    Ok(files)
}
