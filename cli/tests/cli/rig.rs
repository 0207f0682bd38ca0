//! Starting the binary, and judging what it did.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

pub(crate) fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// `program`, in the repository's root, with a cache that belongs to the tests.
pub(crate) fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cli-cache");
    command.current_dir(root()).env("ALONGSIDE_CACHE_DIR", cache);
    command.env_remove("ALONGSIDE_TOKEN").env_remove("ALONGSIDE_LOG");
    command
}

pub(crate) fn alongside(args: &[&str]) -> Command {
    let mut command = command(env!("CARGO_BIN_EXE_alongside"));
    command.args(args);
    command
}

/// `alongside run` on a fixture, with `flags` split at spaces.
pub(crate) fn prepare(fixture: &str, flags: &str, calls: &[&str]) -> Command {
    let mut command = alongside(&["run", &format!("tests/fixtures/{fixture}.wasm")]);
    command.args(flags.split_whitespace()).args(calls.iter().flat_map(|call| ["--call", call]));
    command
}

pub(crate) fn run(fixture: &str, flags: &str, calls: &[&str]) -> Ran {
    finish(&mut prepare(fixture, flags, calls))
}

pub(crate) fn finish(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

#[derive(Debug)]
pub(crate) struct Ran {
    status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl From<Output> for Ran {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self:#?}");
        self
    }

    #[track_caller]
    pub(crate) fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    pub(crate) fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Each call's result, or its error's kind.
    pub(crate) fn outcomes(&self) -> Value {
        let outcome = |line: &Value| line.get("result").unwrap_or(&line["error"]["kind"]).clone();
        self.lines().iter().map(outcome).collect()
    }
}
