//! Processes that run beside a test, and never outlive it.

use std::fs::{self, File};
use std::process::{Child, ChildStdin, Command, Output, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::rig::Ran;

/// The bound on every wait. It suits a busy machine, and is far shorter than a long lease.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub(super) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "it never came to pass that {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

pub(super) struct Background {
    child: Child,
    output: TempDir,
}

impl Background {
    pub(super) fn start(command: &mut Command) -> Self {
        Self::start_with(command, |file| file.into())
    }

    /// `stderr` may put something else in place of the file that standard error goes to.
    pub(super) fn start_with(command: &mut Command, stderr: impl FnOnce(File) -> Stdio) -> Self {
        let output = tempfile::tempdir().unwrap();
        let file = |name| File::create(output.path().join(name)).unwrap();
        command.stdin(Stdio::piped()).stdout(file("stdout")).stderr(stderr(file("stderr")));
        Self { child: command.spawn().unwrap(), output }
    }

    pub(super) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(super) fn take_stdin(&mut self) -> ChildStdin {
        self.child.stdin.take().unwrap()
    }

    pub(super) fn stdout(&self) -> String {
        fs::read_to_string(self.output.path().join("stdout")).unwrap()
    }

    pub(super) fn stderr(&self) -> String {
        fs::read_to_string(self.output.path().join("stderr")).unwrap()
    }

    /// Waits for `text` on either stream.
    #[track_caller]
    pub(super) fn until_it_says(&mut self, text: &str) {
        eventually(&format!("it said {text:?}"), || {
            let ended = self.child.try_wait().unwrap();
            let said = self.stdout().contains(text) || self.stderr().contains(text);
            assert!(said || ended.is_none(), "it ended without saying {text:?}: {ended:?}");
            said
        });
    }

    pub(super) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub(super) fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    #[track_caller]
    pub(super) fn finish(&mut self) -> Ran {
        eventually("it ended", || self.child.try_wait().unwrap().is_some());
        let status = self.child.wait().unwrap();
        Output { status, stdout: self.stdout().into(), stderr: self.stderr().into() }.into()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if thread::panicking() {
            eprintln!("process {} said:\n{}{}", self.id(), self.stdout(), self.stderr());
        }
    }
}
