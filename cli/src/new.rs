//! `alongside new`: a small guest to start from.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;

use crate::status::{Status, bad_input};
use crate::{carried, console};

const EXAMPLES: &str = "\
Examples:
  alongside new tally
  alongside new tally --python";

/// Rust's and Python's keywords, and the crates and modules that a project's own would hide.
const TAKEN: &str = "abstract alloc alongside alongside_guest alongside_guest_macros and as assert \
    async await become box break class const continue core crate def del do dyn elif else enum \
    except extern false final finally fn for from gen global if impl import in is lambda let loop \
    macro match mod move mut nonlocal not or override pass priv proc_macro pub raise ref return \
    self static std struct super test trait true try type typeof unsafe unsized use virtual where \
    while with yield";

const RUST: &[(&str, &str)] = &[
    ("Cargo.toml", include_str!("../templates/Cargo.toml.in")),
    (".cargo/config.toml", include_str!("../templates/config.toml.in")),
    (".gitignore", "/target\n"),
    ("src/lib.rs", include_str!("../templates/lib.rs.in")),
];

const PYTHON: &[(&str, &str)] = &[
    ("{module}.py", include_str!("../templates/guest.py.in")),
    ("test_{module}.py", include_str!("../templates/test_guest.py.in")),
    (".gitignore", "*.wasm\n__pycache__/\n"),
];

/// Make a small guest with a test, in Rust or Python
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct New {
    /// The folder to make, which also names the guest
    name: PathBuf,

    /// Write it in Python
    #[arg(long)]
    python: bool,
}

impl New {
    pub(crate) fn execute(self) -> Result<Status> {
        let folder = &self.name;
        let name = project_name(folder)?;
        let is_free = fs::read_dir(folder)
            .map_or(fs::symlink_metadata(folder).is_err(), |mut entries| entries.next().is_none());
        if !is_free {
            bail!(bad_input(format!(
                "{} exists already\n  help: choose another name, or an empty folder",
                folder.display()
            )));
        }
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;

        let module = name.replace('-', "_");
        let fill = |text: &str| text.replace("{name}", name).replace("{module}", &module);
        for (path, text) in if self.python { PYTHON } else { RUST } {
            carried::write(folder, &[(&fill(path), fill(text).as_bytes())])?;
        }
        if !self.python {
            carried::write_sdk(&folder.join("vendor/alongside"))?;
        }
        console::print(&format!(
            "Made {}. To build it and run it on four devices:\n\n  \
             alongside run \"$(alongside build {})\" --devices 4 --new 'counter(5)' --call 'add(1)'",
            folder.display(),
            shell_word(&folder.to_string_lossy()),
        ))?;
        Ok(Status::Success)
    }
}

/// The folder's own name, if it can name a package and a module.
fn project_name(folder: &Path) -> Result<&str> {
    let name = folder.file_name().and_then(|it| it.to_str()).unwrap_or_default();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    let advice =
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || !name.chars().all(is_plain) {
            "start with a letter, and use only ASCII letters, digits, `-` and `_`"
        } else if TAKEN.split(' ').any(|it| it == name.replace('-', "_")) {
            "Rust, Python or Alongside has that name already; choose another"
        } else {
            return Ok(name);
        };
    bail!(bad_input(format!("`{}` cannot name a guest\n  help: {advice}", folder.display())))
}

fn shell_word(text: &str) -> String {
    match text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c)) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
