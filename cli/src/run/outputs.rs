//! From a result's arrays to `.npy` files.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::ErrorKind::AlreadyExists;
use std::path::{Path, PathBuf};

use alongside::{Array, Value};
use anyhow::{Context, Result};

use crate::npy;

/// Leaves room for a suffix in the 255 bytes that file systems allow.
const MAX_STEM_CHARS: usize = 200;

/// The files that one result's arrays went to.
#[derive(Default)]
pub(super) struct Saved(Vec<(Array, PathBuf)>);

pub(super) fn make_folder(folder: &Path) -> alongside::Result<()> {
    fs::create_dir_all(folder).map_err(|error| {
        alongside::Error::io(format!("--out: cannot make the folder {}", folder.display()), &error)
    })
}

impl Saved {
    /// Writes each array to a new file, named by `stem` and the way to the array inside `result`.
    pub(super) async fn write(folder: &Path, stem: &str, result: &Value) -> Result<Self> {
        let mut saved = Vec::new();
        for (stem, array) in arrays(result, stem) {
            let tensor = array.read_async().await?;
            let path = claim(folder, &stem)?;
            npy::write(&path, &tensor).inspect_err(|_| _ = fs::remove_file(&path))?;
            saved.push((array.clone(), path));
        }
        Ok(Self(saved))
    }

    pub(super) fn file_of(&self, array: &Array) -> Option<&Path> {
        self.0.iter().find(|(saved, _)| saved == array).map(|(_, path)| path.as_path())
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|(_, path)| path.as_path())
    }
}

/// The arrays inside `value`, each with `stem` and then the fields and indices that lead to it.
pub(super) fn arrays<'a>(value: &'a Value, stem: &str) -> Vec<(String, &'a Array)> {
    let inside = |step: &dyn Display, part| arrays(part, &format!("{stem}.{step}"));
    match value {
        Value::Array(array) => vec![(stem.to_owned(), array)],
        Value::List(items) | Value::Tuple(items) => {
            items.iter().enumerate().flat_map(|(index, item)| inside(&index, item)).collect()
        }
        Value::Record(fields) => fields.iter().flat_map(|(name, it)| inside(name, it)).collect(),
        Value::Case(_, payload) | Value::Option(Some(payload)) => arrays(payload, stem),
        _ => Vec::new(),
    }
}

/// Creates an empty file under a name that nothing had, so that no input, link or earlier result,
/// of this run or of one beside it, is ever written over.
fn claim(folder: &Path, stem: &str) -> Result<PathBuf> {
    let safe = |c: char| if c.is_ascii_alphanumeric() || matches!(c, '-' | '.') { c } else { '_' };
    let stem: String = stem.chars().take(MAX_STEM_CHARS).map(safe).collect();
    let (mut path, mut attempt) = (folder.join(format!("{stem}.npy")), 1_u64);
    loop {
        match File::create_new(&path) {
            Ok(_) => return Ok(path),
            Err(error) if error.kind() == AlreadyExists => {
                attempt += 1;
                path = folder.join(format!("{stem}_{attempt}.npy"));
            }
            Err(error) => {
                return Err(error).with_context(|| format!("cannot write {}", path.display()));
            }
        }
    }
}
