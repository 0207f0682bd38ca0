//! The flags that limit a guest or its host.

use std::fs;

use serde_json::json;

use crate::rig::{finish, prepare, run};

const UNRULY: &str = "--json --keep-going --new unruly(nothing,nothing)";

#[test]
fn a_timeout_stops_a_guest_that_spins() {
    assert_eq!(
        run("unruly", "--json --timeout 50ms", &["act(spin)"]).exits(1).outcomes(),
        json!(["timeout"])
    );
}

#[test]
fn a_memory_limit_stops_a_guest_that_allocates() {
    let ran = run("unruly", "--memory-limit 16MiB", &["act(allocate)"]).exits(1);
    ran.says("out-of-memory").says("16");
}

#[test]
fn a_failed_instance_stays_poisoned_unless_it_may_restart() {
    let calls = ["ping()", "act(panic)", "ping()"];
    assert_eq!(run("unruly", UNRULY, &calls).exits(1).outcomes(), json!([[1], "trap", "poisoned"]));
    let ran = run("unruly", &format!("{UNRULY} --restart"), &calls);
    assert_eq!(ran.exits(1).outcomes(), json!([[1], "trap", [1]]));
}

#[test]
fn fresh_gives_each_call_a_new_instance() {
    assert_eq!(run("probe", "--json --fresh", &["bump()"; 2]).outcomes(), json!([[1], [1]]));
}

#[test]
fn a_guest_sees_only_the_variables_that_it_is_given() {
    let calls = [r#"attempt(read-env("A"))"#, r#"attempt(read-env("ALONGSIDE_CACHE_DIR"))"#];
    let ran = run("unruly", &format!("{UNRULY} --env A=b=c"), &calls);
    assert_eq!(ran.outcomes(), json!([["b=c"], "guest-error"]));
}

#[test]
fn only_a_write_dir_can_be_written() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("old"), "text").unwrap();
    let calls = [r#"attempt(read-file("/d/old"))"#, r#"attempt(write-file("/d/new"))"#];
    for (flag, writable) in [("--read-dir", false), ("--write-dir", true)] {
        let grant = format!("{flag}=/d={}", folder.path().display());
        let ran = finish(prepare("unruly", UNRULY, &calls).arg(grant));
        assert_eq!(ran.exits(i32::from(!writable)).outcomes()[0], json!(["text"]));
        assert_eq!(folder.path().join("new").exists(), writable);
    }
}

#[test]
fn each_limit_of_the_host_is_enforced() {
    for (flags, call, kind) in [
        ("--max-instances 1 --devices 2", "bump()", "limit"),
        ("--max-guest-memory 64KiB", "bump()", "out-of-memory"),
        ("--max-array-memory 1KiB", r#"total("examples/data/wine.npy")"#, "limit"),
        ("--max-component-size 1KiB", "bump()", "limit"),
        ("--max-message-size 16", "echo-floats([1, 2, 3, 4, 5])", "limit"),
        ("--max-list-items 2", "echo-floats([1, 2, 3])", "limit"),
        ("--max-nesting 1", "echo-floats([])", "limit"),
    ] {
        let ran = run("probe", &format!("--json {flags}"), &[call]);
        assert_eq!(ran.exits(1).outcomes(), json!([kind]), "{flags}");
    }
}

#[test]
fn a_malformed_flag_is_bad_usage() {
    for (flags, cause) in [
        ("--devices 0", "devices"),
        ("--timeout soon", "--timeout"),
        ("--timeout 0s", "above 0"),
        ("--memory-limit 5GiB", "4 GiB"),
        ("--read-dir data", "GUEST=HOST"),
        ("--read-dir /d=cli --write-dir /d=cli", "two directories"),
        ("--env =x", "NAME=VALUE"),
    ] {
        run("probe", flags, &["bump()"]).exits(2).says(cause);
    }
}
