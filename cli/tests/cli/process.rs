//! Signals, pipes and the rest of being a good process.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::rig::{Ran, alongside, command, finish, prepare};

struct Running(Child, BufReader<ChildStderr>);

impl Running {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        Self(child, stderr)
    }

    fn until_it_says(&mut self, text: &str) {
        let mut lines = self.1.by_ref().lines();
        assert!(lines.any(|line| line.unwrap().contains(text)), "it never said {text:?}");
    }

    fn interrupt(&self) {
        kill_process(Pid::from_child(&self.0), Signal::INT).unwrap();
    }

    fn finish(mut self) -> Ran {
        let mut stderr = Vec::new();
        self.1.read_to_end(&mut stderr).unwrap();
        std::process::Output { stderr, ..self.0.wait_with_output().unwrap() }.into()
    }
}

#[test]
fn ctrl_c_ends_the_run_and_sound_destructors_still_run() {
    // The function has an instance of its own, so the object is sound when it is cancelled.
    let flags = "--json --keep-going --new unruly(nothing,flood(64))";
    let calls = ["ping()", "local:component/unruly#act(spin)", "ping()"];
    let mut running = Running::start(&mut prepare("unruly", flags, &calls));
    let mut first = [0; r#"{"call":"ping","result":[1]}"#.len() + 1];
    running.0.stdout.as_mut().unwrap().read_exact(&mut first).unwrap();
    running.interrupt();
    let ran = running.finish().exits(130).says("interrupted").says("[device 0]");
    assert!(ran.lines().iter().all(|line| line["error"]["kind"] == "cancelled"), "{ran:?}");
}

#[test]
fn ctrl_c_reports_the_call_that_it_stopped() {
    let mut command = prepare("probe", r#"--json --new probe("a")"#, &["sleep(3600000)", "log()"]);
    let mut running = Running::start(&mut command);
    running.until_it_says("construct a");
    running.interrupt();
    assert_eq!(running.finish().exits(130).outcomes(), json!(["cancelled"]));
}

#[test]
fn ctrl_c_abandons_a_load_that_never_ends() {
    let scratch = tempfile::tempdir().unwrap();
    let pipe = scratch.path().join("pipe");
    finish(command("mkfifo").arg(&pipe)).exits(0);
    let running = Running::start(alongside(&["run", "--json", "--call", "f()"]).arg(&pipe));
    // Opening waits for the reader.
    let _writer = File::create(&pipe).unwrap();
    running.interrupt();
    assert_eq!(running.finish().exits(130).outcomes(), json!(["cancelled"]));
}

#[test]
fn a_second_ctrl_c_does_not_wait_for_a_destructor() {
    let flags = "--new unruly(nothing,sleep)";
    let calls = ["ping()", "local:component/unruly#act(spin)"];
    let mut running = Running::start(&mut prepare("unruly", flags, &calls));
    running.0.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    running.interrupt();
    running.until_it_says("interrupted");
    running.interrupt();
    let ran = running.finish().exits(130);
    assert!(!ran.stderr.contains("destructor"), "{ran:?}");
}

#[test]
fn a_reader_that_has_left_is_no_failure() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let mut command = prepare("probe", r#"--new probe("a")"#, &["push(1)", "push(2)"]);
    finish(command.stdout(writer)).exits(0).says("destruct a");
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_is_lost_is_a_failure() {
    let full = File::create("/dev/full").unwrap();
    finish(prepare("probe", "", &["bump()"]).stdout(full)).exits(1).says("standard output");
}

#[test]
fn a_low_soft_limit_on_open_files_is_raised() {
    let mut shell = command("sh");
    shell.args(["-c", r#"ulimit -Sn 64 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_alongside")]);
    shell.args(["run", "example:counter", "--devices=80", "--read-dir=/d=cli"]);
    finish(shell.args(["--new=counter(0)", "--call=add(1)"])).exits(0).prints("device 79:  1");
}

#[test]
fn the_librarys_warnings_reach_stderr() {
    let scratch = tempfile::tempdir().unwrap();
    fs::write(scratch.path().join("file"), "").unwrap();
    let mut command = alongside(&["inspect", "example:counter"]);
    finish(command.env("ALONGSIDE_CACHE_DIR", scratch.path().join("file/cache")))
        .exits(0)
        .says("cache");
}

#[test]
fn help_and_version_succeed_and_no_command_is_bad_usage() {
    finish(&mut alongside(&["--version"])).exits(0).prints(env!("CARGO_PKG_VERSION"));
    finish(&mut alongside(&["run", "--help"]))
        .exits(0)
        .prints("Examples:")
        .prints("--max-instances");
    finish(&mut alongside(&[])).exits(2).says("Usage");
    finish(&mut alongside(&["run", "example:counter"])).exits(2).says("--call");
}
