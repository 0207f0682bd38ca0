//! Names, order, failures and their reports.

use serde_json::json;

use crate::rig::{alongside, finish, run};

#[test]
fn calls_run_in_order_on_every_device() {
    let ran = run("counter", "--devices 2 --new Counter(5) --json", &["add(1)", "add(2)"]).exits(0);
    let expected =
        [json!({"call": "add", "result": [6, 6]}), json!({"call": "add", "result": [8, 8]})];
    assert_eq!(ran.lines(), expected);
}

#[test]
fn a_bundled_example_runs_anywhere_and_one_device_gives_a_list() {
    let elsewhere = tempfile::tempdir().unwrap();
    let args = ["run", "example:counter", "--new", "counter(5)", "--call", "add(1)"];
    assert_eq!(finish(alongside(&args).current_dir(&elsewhere)).exits(0).stdout, "add(1) -> [6]\n");
}

#[test]
fn qualified_names_static_methods_and_functions_work_beside_an_object() {
    let calls =
        ["apply(1)", "example:plain/left@1.2.3#side()", "Account.currency()", r#"greet("x")"#];
    let ran = run("plain", "--new right#tally(5) --json", &calls).exits(0);
    assert_eq!(ran.outcomes(), json!([[4], ["left"], ["EUR"], ["Hello, x!"]]));
    let ran = run("plain", "--new account(1) --json", &["currency()", "account.balance()"]);
    assert_eq!(ran.exits(0).outcomes(), json!([["EUR"], [1]]));
}

#[test]
fn a_name_that_cannot_be_called_gets_advice() {
    run("plain", "", &["side()"]).exits(2).says("left@1.2.3#side");
    run("plain", "--new account(1)", &["refund(1)"]).exits(2).says("cannot be called");
    run("plain", "--new receipt()", &["amount()"]).exits(2).says("no constructor");
    run("counter", "", &["add(1)"]).exits(2).says("--new 'counter(...)'");
    run("counter", "--new counter(1)", &["ad(1)"]).exits(2).says("did you mean `add`?");
}

#[test]
fn a_mistake_in_a_later_call_is_found_before_any_runs() {
    for mistake in ["nope()", "push(", "push(-1)", r#"relay("missing.npy", 0, [])"#] {
        let ran = run("probe", r#"--new probe("a") --json"#, &["push(1)", mistake]).exits(2);
        assert_eq!(ran.outcomes(), json!(["invalid-argument"]));
        assert!(!ran.stderr.contains("construct"), "{ran:?}");
    }
}

#[test]
fn a_run_stops_at_the_first_failure_unless_it_keeps_going() {
    let ran = run("probe", "--json", &["bump()", "crash()", "bump()"]).exits(1);
    assert_eq!(ran.outcomes(), json!([[1], "trap"]));
    let ran = run("probe", "--json --keep-going", &["bump()", "nope()", "crash()", "bump()"]);
    assert_eq!(ran.exits(2).outcomes(), json!([[1], "invalid-argument", "trap", [1]]));
}

#[test]
fn a_trap_has_its_panic_its_backtrace_and_each_devices_progress() {
    let ran = run("probe", r#"--devices 2 --new probe("a") --json"#, &["panic_on([1])"]).exits(1);
    let error = &ran.lines()[0]["error"];
    assert_eq!((&error["kind"], &error["device"]), (&json!("trap"), &json!(1)));
    let progress = json!([{"device": 0, "state": "finished"}, {"device": 1, "state": "failed"}]);
    assert_eq!(error["progress"], progress);
    ran.prints("asked to panic on device 1").prints("lib.rs:").prints("guest backtrace");
}

#[test]
fn a_guest_error_carries_its_value() {
    let ran = run("probe", r#"--new probe("a") --json"#, &["check([0])"]).exits(1);
    assert_eq!(ran.lines()[0]["error"]["value"], json!({"code": 0, "reason": "device 0 refuses"}));
    run("probe", r#"--new probe("a")"#, &["check([0])"]).exits(1).says("device 0 refuses");
}

#[test]
fn a_destructors_failure_fails_the_run_and_adds_no_line() {
    let ran = run("probe", r#"--new probe("panic-on-drop") --json"#, &["push(1)"]);
    assert_eq!(ran.exits(1).says("in the destructor").outcomes(), json!([[1]]));
}

#[test]
fn a_file_that_is_no_component_is_bad_input() {
    let ran = finish(&mut alongside(&["run", "Cargo.toml", "--json", "--call", "f()"]));
    assert_eq!(ran.exits(2).says("Cargo.toml").outcomes(), json!(["invalid-component"]));
}

#[test]
fn guests_print_to_stderr_marked_and_escaped() {
    let ran = run("probe", r#"--devices 2 --new probe("a")"#, &[r#"say("\u{1b}[2J")"#]).exits(0);
    let ran = ran.says(r"[device 1] \u{1b}[2J").says("[device 0] destruct a");
    assert_eq!(ran.stdout, "say(\"\\u{1b}[2J\") -> done\n");
}
