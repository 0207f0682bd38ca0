//! The order of steps that leaves each checkpoint whole, whichever of them is the last.
//!
//! A save is staged as `.partial-ID/{manifest.json, shards-ID/}`. One rename commits it: of that
//! whole folder if the name is new, and else of the manifest, once the shards lie beside the old.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::read::Header;

/// The controller grants the folder of checkpoints as `/`, which is also the working directory.
const ROOT: &str = ".";
pub const MANIFEST: &str = "manifest.json";
const STAGED: &str = ".partial-";
const DISCARDED: &str = ".discarded-";
const DATA: &str = "shards-";
const ID_DIGITS: usize = 16;

pub fn data(name: &str, id: &str) -> PathBuf {
    Path::new(name).join(format!("{DATA}{id}"))
}

pub fn staged_data(id: &str) -> PathBuf {
    data(&format!("{STAGED}{id}"), id)
}

pub fn check_name(name: &str) -> Result<()> {
    let path = Path::new(name);
    ensure!(
        !path.exists() || path.is_dir() && (list(name)?.is_empty() || !ids(name, DATA)?.is_empty()),
        "{name:?} exists and is not a checkpoint; move it, or choose another name"
    );
    Ok(())
}

pub fn check_files(folder: &Path, files: &[String]) -> Result<()> {
    for file in files {
        Header::of(&folder.join(file)).with_context(|| format!("cannot read {file} back"))?;
    }
    Ok(())
}

pub fn begin(name: &str, id: &str) -> Result<()> {
    check_name(name)?;
    sweep()?;
    fs::create_dir_all(staged_data(id)).context("cannot make a folder")
}

pub fn commit(name: &str, id: &str, files: &[String], manifest: &[u8]) -> Result<()> {
    let (staged, target) = (PathBuf::from(format!("{STAGED}{id}")), Path::new(name));
    ensure!(staged.exists(), "its files are gone; is another program saving to this folder?");
    check_files(&staged_data(id), files)?;
    File::create_new(staged.join(MANIFEST))
        .and_then(|mut file| file.write_all(manifest).and_then(|()| file.sync_all()))
        .context("cannot write the manifest")?;
    sync(&staged)?;
    if target.exists() && !list(name)?.is_empty() {
        rename(&staged_data(id), &data(name, id))?;
        sync(target)?;
        rename(&staged.join(MANIFEST), &target.join(MANIFEST))?;
        sync(target)
    } else {
        rename(&staged, target)?;
        sync(Path::new(ROOT))
    }
}

/// Even a save that is still going on elsewhere can only fail from this, and never commit in part.
pub fn sweep() -> Result<()> {
    // Listed first: once the staged saves are gone, no manifest can come to name any of these.
    let mut crowded = Vec::new();
    for name in names()? {
        let saves = ids(&name, DATA)?;
        if saves.len() > 1 {
            crowded.push((name, saves));
        }
    }
    for id in ids(ROOT, STAGED)? {
        rename(format!("{STAGED}{id}").as_ref(), format!("{DISCARDED}{id}").as_ref())?;
    }
    for id in ids(ROOT, DISCARDED)? {
        remove(format!("{DISCARDED}{id}").as_ref())?;
    }
    for (name, saves) in crowded {
        let Some(current) = current_id(&name).filter(|it| saves.contains(it)) else { continue };
        // Whoever renamed the manifest may have died before that reached the disk.
        sync(name.as_ref())?;
        saves.iter().filter(|id| **id != current).try_for_each(|id| remove(&data(&name, id)))?;
    }
    Ok(())
}

pub fn names() -> Result<Vec<String>> {
    // In an object store, a folder is not there until something is in it.
    let mut names = if Path::new(ROOT).exists() { list(ROOT)? } else { Vec::new() };
    names.retain(|name| {
        !name.starts_with('.')
            && Path::new(name).join(MANIFEST).is_file()
            && ids(name, DATA).is_ok_and(|saves| !saves.is_empty())
    });
    Ok(names)
}

pub fn manifest(name: &str) -> Result<Vec<u8>> {
    ensure!(Path::new(name).exists(), "there is no such checkpoint");
    fs::read(Path::new(name).join(MANIFEST)).with_context(|| format!("cannot read its {MANIFEST}"))
}

/// Waits until a folder's entries are on the disk.
pub fn sync(folder: &Path) -> Result<()> {
    let synced = File::open(folder).and_then(|it| it.sync_all());
    synced.with_context(|| format!("cannot sync {}", folder.display()))
}

/// `None` for a damaged manifest, or a later format's, beside which nothing is safe to remove.
pub fn current_id(name: &str) -> Option<String> {
    let manifest: Value = serde_json::from_slice(&manifest(name).ok()?).ok()?;
    manifest["id"].as_str().filter(|_| manifest["version"] == 1).map(str::to_owned)
}

pub fn is_id(text: &str) -> bool {
    text.len() == ID_DIGITS && text.bytes().all(|it| it.is_ascii_hexdigit())
}

/// The ids of the entries that a save named with `prefix`. All else is the user's.
fn ids(folder: &str, prefix: &str) -> Result<Vec<String>> {
    let entries = list(folder)?;
    Ok(entries
        .iter()
        .filter_map(|it| it.strip_prefix(prefix))
        .filter(|it| is_id(it))
        .map(Into::into)
        .collect())
}

fn list(folder: &str) -> Result<Vec<String>> {
    let names = fs::read_dir(folder).and_then(|entries| {
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    });
    names.with_context(|| format!("cannot list {folder}"))
}

fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to)
        .with_context(|| format!("cannot move {} to {}", from.display(), to.display()))
}

pub fn remove(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", folder.display())),
    }
}
