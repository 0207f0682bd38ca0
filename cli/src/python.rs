//! Running the Python modules that the binary carries.

use std::ffi::OsStr;
use std::process::{Command, Stdio};
use std::{env, io};

use anyhow::{Context, Result, bail};

use crate::carried;
use crate::status::Status;

/// Runs a carried module in place of any installed one. It must parse in every Python 3.
const LAUNCHER: &str = "\
import runpy, sys
if sys.version_info < (3, 10):
    sys.exit('error: %s is older than Python 3.10\\n' % sys.executable
        + '  help: set ALONGSIDE_PYTHON to a newer one')
sys.path = [sys.argv.pop(1)] + [folder for folder in sys.path if folder]
runpy.run_module(sys.argv.pop(1), run_name='__main__')";

const INSTALL: &str = if cfg!(target_os = "macos") {
    "brew install python"
} else {
    "sudo apt-get install python3-pip"
};

/// Runs `module` as a program, which explains its own failures.
pub(crate) fn run(
    module: &str,
    arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    stdout: impl Into<Stdio>,
) -> Result<Status> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    carried::write(scratch.path(), carried::PYTHON)?;

    let python = env::var_os("ALONGSIDE_PYTHON").unwrap_or("python3".into());
    let mut command = Command::new(&python);
    command.args(["-B", "-c", LAUNCHER]).arg(scratch.path()).arg(module).args(arguments);
    let status = match command.stdout(stdout).status() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => bail!(
            "a Python guest is built with `{}`, which is not installed\n  \
             help: run `{INSTALL}`, or set ALONGSIDE_PYTHON to Python 3.10 or later",
            python.display()
        ),
        status => status.with_context(|| format!("cannot run `{}`", python.display()))?,
    };
    Ok(match status.code() {
        Some(0) => Status::Success,
        Some(2) => Status::BadInput,
        Some(130) => Status::Interrupted,
        _ => Status::Failed,
    })
}
