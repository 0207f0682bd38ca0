//! Building a Python guest, with the builder that the Python package also uses.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result, bail};

use super::Built;
use crate::carried;
use crate::status::Status;

/// Runs the carried builder in place of any installed one. It must parse in every Python 3.
const LAUNCHER: &str = "\
import runpy, sys
if sys.version_info < (3, 10):
    sys.exit('error: %s is older than Python 3.10\\n' % sys.executable
        + '  help: set ALONGSIDE_PYTHON to a newer one')
sys.path = [sys.argv.pop(1)] + [it for it in sys.path if it]
runpy.run_module('alongside._builder', run_name='__main__')";

/// Gives the component's bytes.
pub(super) fn build(file: &Path) -> Built<Vec<u8>> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    carried::write(scratch.path(), carried::PYTHON)?;
    let component = scratch.path().join("guest.wasm");

    let python = env::var_os("ALONGSIDE_PYTHON").unwrap_or("python3".into());
    let mut builder = Command::new(&python);
    builder.args(["-B", "-c", LAUNCHER]).args([scratch.path(), file, &component]);
    // Standard output is for the component's path, whatever the guest prints as it is imported.
    let status = match builder.stdout(io::stderr()).status() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => bail!(
            "a Python guest is built with `{}`, which is not installed\n  \
             help: run `{INSTALL}`, or set ALONGSIDE_PYTHON to Python 3.10 or later",
            python.display()
        ),
        status => status.with_context(|| format!("cannot run `{}`", python.display()))?,
    };
    Ok(match status.code() {
        Some(0) => Ok(fs::read(component).context("the guest's file exited as it was imported")?),
        Some(2) => Err(Status::BadInput),
        Some(130) => Err(Status::Interrupted),
        _ => Err(Status::Failed),
    })
}

const INSTALL: &str = if cfg!(target_os = "macos") {
    "brew install python"
} else {
    "sudo apt-get install python3-pip"
};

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
