//! `alongside build`: from a guest's sources to its component.

mod python;
mod rust;

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail};
use clap::Args;

use crate::console;
use crate::status::{Status, bad_input};

const EXAMPLES: &str = "\
Examples:
  alongside build tally
  alongside build grader.py --output grader.wasm";

/// Build a Rust or Python guest, optimized, and print its component's path
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Build {
    /// A Rust package's folder, a Python file, or a folder with one such file
    #[arg(default_value = ".")]
    path: PathBuf,

    /// Where to put the component, in place of Cargo's target folder or beside the Python file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

enum Guest {
    Rust { manifest: PathBuf },
    Python { file: PathBuf },
}

/// What a builder made, or the status of a failure that it has explained itself.
type Built<T> = Result<Result<T, Status>>;

impl Build {
    pub(crate) fn execute(self) -> Result<Status> {
        let guest = Guest::find(&self.path)?;
        if let Some(output) = &self.output {
            check_output(output)?;
        }
        let built = match guest {
            Guest::Rust { manifest } => match (rust::build(&manifest)?, self.output) {
                (Ok(made), Some(output)) => Ok(save(&fs::read(made)?, output)?),
                (built, _) => built,
            },
            Guest::Python { file } => match python::build(&file)? {
                Ok(bytes) => Ok(save(&bytes, self.output.unwrap_or(file.with_extension("wasm")))?),
                Err(status) => Err(status),
            },
        };
        match built {
            Ok(path) => console::print(&path.to_string_lossy()).map(|()| Status::Success),
            Err(status) => Ok(status),
        }
    }
}

impl Guest {
    fn find(path: &Path) -> Result<Self> {
        let shown = path.display();
        let found =
            fs::metadata(path).map_err(|it| bad_input(format!("cannot read {shown}: {it}")))?;
        let manifest = if found.is_dir() { path.join("Cargo.toml") } else { path.to_owned() };
        if manifest.ends_with("Cargo.toml") && manifest.is_file() {
            return Ok(Self::Rust { manifest });
        }
        let mut files = match found.is_dir() {
            true => python::guests_in(path)?,
            false => Vec::from_iter(python::is_source(path).then(|| path.to_owned())),
        };
        match (files.pop(), files.first()) {
            (Some(file), None) => Ok(Self::Python { file }),
            (Some(last), Some(first)) => bail!(bad_input(format!(
                "{shown} holds several Python guests\n  help: name one, such as {} or {}",
                first.display(),
                last.display(),
            ))),
            (None, _) => bail!(bad_input(format!(
                "{shown} is neither a Rust package nor a Python guest\n  \
                 help: `alongside new NAME` makes one"
            ))),
        }
    }
}

/// A slip of the hand must not cost a source file.
fn check_output(output: &Path) -> Result<()> {
    let is_source = output.extension().is_some_and(|it| it == "py" || it == "rs" || it == "toml");
    if output.is_dir() || is_source {
        let shown = output.display();
        bail!(bad_input(format!("`--output` cannot be {shown}\n  help: name a `.wasm` file")));
    }
    Ok(())
}

/// Whoever reads `path` meanwhile sees the old component or the new, and never a part.
fn save(component: &[u8], path: PathBuf) -> Result<PathBuf> {
    let write = || -> io::Result<()> {
        if fs::metadata(&path).is_ok_and(|it| !it.is_file()) {
            return fs::write(&path, component);
        }
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let as_any_file = fs::Permissions::from_mode(0o666);
        let mut file = tempfile::Builder::new().permissions(as_any_file).tempfile_in(folder)?;
        file.write_all(component)?;
        file.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}
