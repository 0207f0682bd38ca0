//! The sources that the binary carries, so that guests can be made with nothing else installed.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

/// Each file's path and contents.
type Files<'a> = &'a [(&'a str, &'a [u8])];

/// As much of the Python package as builds a guest.
pub(crate) const PYTHON: Files = include!(concat!(env!("OUT_DIR"), "/python.rs"));

const SDK: Files = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));
const WORKSPACE: &str = include_str!("../carried/workspace.toml");

pub(crate) fn write(folder: &Path, files: Files) -> Result<()> {
    for (name, contents) in files {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, contents))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// Writes the SDK as `guest-sdk`, in a workspace that holds what its manifests inherit.
pub(crate) fn write_sdk(folder: &Path) -> Result<()> {
    write(&folder.join("guest-sdk"), SDK)?;
    write(folder, &[("Cargo.toml", sdk_workspace().as_bytes())])
}

fn sdk_workspace() -> String {
    let manifests = SDK.iter().filter(|(name, _)| name.ends_with("Cargo.toml"));
    let inherited: Vec<_> = manifests
        .flat_map(|(_, contents)| str::from_utf8(contents).unwrap_or_default().lines())
        .filter(|line| line.contains("workspace = true"))
        .map(key)
        .collect();

    let mut text = String::from(
        "# The guest SDK, as `alongside new` copied it.\n\
         [workspace]\nresolver = \"3\"\nmembers = [\"guest-sdk\"]\n\n[workspace.lints]\n",
    );
    for heading in ["[workspace.package]", "[workspace.dependencies]"] {
        let below = WORKSPACE.lines().skip_while(|line| *line != heading).skip(1);
        let lines: Vec<_> = below.take_while(|line| !line.starts_with('[')).collect();
        let entries = lines.chunk_by(|_, next| next.starts_with([' ', ']']));
        text += &format!("\n{heading}\n");
        for entry in entries.filter(|entry| inherited.contains(&key(entry[0]))) {
            text += &(entry.join("\n") + "\n");
        }
    }
    text
}

fn key(line: &str) -> &str {
    line.split(['.', ' ']).next().unwrap_or(line)
}
