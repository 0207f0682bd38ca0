//! `run --trace`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::rig::run;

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
