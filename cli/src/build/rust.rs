//! Building a Rust guest with Cargo.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::Built;
use crate::status::{Status, bad_input};

const TARGET: &str = "wasm32-wasip2";

/// Gives the path of the component that Cargo made.
pub(super) fn build(manifest: &Path) -> Built<PathBuf> {
    let manifest = fs::canonicalize(manifest)?;
    // Rustup and Cargo look for a project's settings from the working directory.
    let folder = manifest.parent().context("the manifest has no folder")?;
    check_target(folder)?;

    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--release", "--lib", "--target", TARGET]);
    cargo.arg("--message-format=json-render-diagnostics");
    if !io::stderr().is_terminal() {
        cargo.arg("--quiet");
    }
    let output = run(&mut cargo, folder)?;
    if !output.status.success() {
        return Ok(Err(Status::Failed));
    }
    let messages = String::from_utf8_lossy(&output.stdout);
    let component = messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|it| it["manifest_path"].as_str().is_some_and(|it| Path::new(it) == manifest))
        .flat_map(|it| it["filenames"].as_array().cloned().unwrap_or_default())
        .find_map(|it| it.as_str().filter(|it| it.ends_with(".wasm")).map(PathBuf::from));
    match component {
        Some(path) => Ok(Ok(path)),
        None => bail!(bad_input(format!(
            "{} makes no component\n  \
             help: name a package that has `crate-type = [\"cdylib\"]` under `[lib]`",
            manifest.display()
        ))),
    }
}

fn check_target(folder: &Path) -> Result<()> {
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    let output = run(rustc.args(["--print", "target-libdir", "--target", TARGET]), folder)?;
    if !Path::new(String::from_utf8_lossy(&output.stdout).trim_end()).is_dir() {
        bail!(
            "Rust's {TARGET} target is not installed\n  help: run `rustup target add {TARGET}` in {}",
            folder.display()
        );
    }
    Ok(())
}

fn run(command: &mut Command, folder: &Path) -> Result<Output> {
    let tool = command.get_program().display().to_string();
    match command.current_dir(folder).stderr(Stdio::inherit()).output() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => bail!(
            "a Rust guest is built with `{tool}`, which is not installed\n  \
             help: run `curl -sSf https://sh.rustup.rs | sh -s -- --target {TARGET}`"
        ),
        output => output.with_context(|| format!("cannot run `{tool}`")),
    }
}
