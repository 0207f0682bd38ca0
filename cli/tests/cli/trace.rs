//! `run --trace`.

use std::fs;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::rig::{prepare, run};

/// The arguments of each span with this name.
pub(crate) fn spans(file: &Path, name: &str) -> Vec<Value> {
    let trace: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap().iter();
    events.filter(|event| event["name"] == name).map(|span| span["args"].clone()).collect()
}

#[test]
fn each_call_has_a_span_on_each_device_even_if_the_run_fails() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("calls.json");
    let flags = format!("--devices 2 --new counter(5) --trace {}", file.display());
    run("counter", &flags, &["add(1)", "add(2147483647)"]).exits(1).prints("[6, 6]");
    let calls = spans(&file, "counter.add");
    let seen = calls.iter().map(|call| json!([call["device"], call["error"].is_string()]));
    assert_eq!(seen.collect::<Value>(), json!([[0, false], [0, true], [1, false], [1, true]]));
    assert_eq!(spans(&file, "construct").len(), 2);
}

#[test]
fn a_bad_path_ends_the_run_before_any_call() {
    let flags = "--new counter(5) --json --trace no/such/folder.json";
    let ran = run("counter", flags, &["add(1)"]).exits(2);
    let ran = ran.says("cannot write the trace to no/such/folder.json");
    assert_eq!(ran.outcomes(), json!(["invalid-argument"]));
}

#[test]
#[cfg(target_os = "linux")]
fn a_trace_that_cannot_be_written_fails_the_run() {
    let ran = run("counter", "--devices 1 --new counter(5) --trace /dev/full", &["add(1)"]);
    ran.exits(1).prints("[6]").says("cannot write the trace");
}

#[test]
fn a_run_that_fails_before_its_calls_leaves_the_path_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let (earlier, absent) = (folder.path().join("earlier.json"), folder.path().join("absent.json"));
    fs::write(&earlier, "an earlier trace").unwrap();
    for file in [&earlier, &absent] {
        let flags = format!("--new counter(5) --trace {}", file.display());
        run("mistyped", &flags, &["add(1)"]).says("mistyped");
        run("counter", &flags, &["mistyped(1)"]).exits(2);
    }
    assert_eq!(fs::read_to_string(&earlier).unwrap(), "an earlier trace");
    assert!(!absent.exists());
}

#[test]
fn sigterm_ends_the_run_after_the_file_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("calls.json");
    let flags = format!(r#"--json --devices 1 --new probe("a") --trace {}"#, file.display());
    let mut command = prepare("probe", &flags, &["push(1)", "sleep(60000)"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    assert_eq!(spans(&file, "probe.push").len(), 1);
}
