//! `run --save` and `run --restore`.

use std::fs;
use std::os::unix::net::UnixListener;

use serde_json::json;
use tempfile::TempDir;

use crate::rig::{alongside, finish, run};

/// A folder, and in it the snapshot of a counter that stands at 6 on two devices.
fn saved_counter() -> (TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("saved").display().to_string();
    run("counter", &format!("--devices 2 --new counter(5) --save {file}"), &["add(1)"]).exits(0);
    (folder, file)
}

#[test]
fn each_run_goes_on_from_where_the_last_one_saved() {
    let (_folder, file) = saved_counter();
    let flags = format!("--devices 2 --json --restore {file} --save {file}");
    run("counter", &flags, &[]).exits(0);
    for total in [7, 8] {
        let ran = run("counter", &flags, &["add(1)"]).exits(0);
        assert_eq!(ran.outcomes(), json!([[total, total]]));
    }
}

#[test]
fn a_failed_run_leaves_the_old_snapshot() {
    let (_folder, file) = saved_counter();
    let before = fs::read(&file).unwrap();
    let flags = format!("--devices 2 --restore {file} --save {file}");
    let calls = ["add(1)", "add(2147483647)"];
    run("counter", &flags, &calls).exits(1);
    run("counter", &format!("{flags} --keep-going"), &calls).exits(1).says("was not saved");
    assert_eq!(fs::read(&file).unwrap(), before);
}

#[test]
fn a_failed_save_has_a_line_of_json() {
    let (_folder, file) = saved_counter();
    let flags = format!("--devices 2 --json --keep-going --restore {file} --save {file}");
    let lines = run("counter", &flags, &["add(2147483647)"]).exits(1).lines();
    assert_eq!(lines.iter().map(|it| &it["call"]).collect::<Vec<_>>(), ["add", "--save"]);
    assert_eq!(lines[1]["error"]["kind"], "poisoned");

    fs::write(&file, "").unwrap();
    assert_eq!(run("counter", &flags, &[]).exits(2).outcomes(), json!(["invalid-argument"]));
}

#[test]
fn what_cannot_be_restored_is_bad_input() {
    let (_folder, file) = saved_counter();
    let restore =
        |fixture, flags| run(fixture, &format!("--restore {file} {flags}"), &["add(1)"]).exits(2);
    restore("counter", "--devices 3").says("taken on 2 devices");
    restore("counter", "--devices 2 --restart").says("rewind");
    restore("counter", "--new counter(1)").says("cannot be used with");
    restore("moments", "").says("the snapshot is of the class `counter`");
    fs::write(&file, &fs::read(&file).unwrap()[..40]).unwrap();
    restore("counter", "").says("truncated");
}

#[test]
fn what_cannot_be_saved_is_refused_before_any_call() {
    let (_folder, file) = saved_counter();
    let socket = format!("{file}.sock");
    UnixListener::bind(&socket).unwrap();
    for (fixture, flags, call, cause) in [
        ("counter", format!("--new counter(1) --save {file}/x"), "add(1)", "a folder that exists"),
        ("counter", format!("--new counter(1) --save {socket}"), "add(1)", "needs a file"),
        ("counter", format!("--new counter(1) --fresh --save {file}"), "add(1)", "`fresh`"),
        ("counter", format!("--save {file}"), "add(1)", "--new"),
        ("probe", format!(r#"--new probe("a") --save {file}"#), "push(1)", "cannot be snapshotted"),
    ] {
        assert_eq!(run(fixture, &flags, &[call]).exits(2).says(cause).stdout, "");
    }
}

#[test]
fn inspect_says_how_a_class_can_be_restored_and_hides_the_exports() {
    for (example, count) in [("example:counter", "the same"), ("example:moments", "any")] {
        let ran = finish(&mut alongside(&["inspect", example])).exits(0);
        let ran = ran.prints(&format!("// Can be snapshotted, and restored on {count} number"));
        assert!(!ran.stdout.contains("alongside-"), "{ran:?}");
    }
}
