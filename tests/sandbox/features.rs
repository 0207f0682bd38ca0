//! Exceptions, the features of WebAssembly that are off, and WASI commands.

use alongside::ErrorKind::*;
use alongside::Options;
use testkit::Rig;

use crate::expect::fails;
use crate::guests::{MIB, function, memory_limit, run, tiny};

const TAG: &str = "(tag $e (param i32))";

const CATCH_SEVEN: &str = "(block $caught (result i32)
    (try_table (catch $e $caught) (throw $e (i32.const 7))) unreachable)";

#[test]
fn an_exception_is_caught_and_one_that_is_not_is_a_trap() {
    let rig = Rig::new(1);
    assert_eq!(run(&rig, Options::new(), tiny(TAG, CATCH_SEVEN)).unwrap(), 7);
    let uncaught = run(&rig, Options::new(), tiny(TAG, "(throw $e (i32.const 7))"));
    fails(uncaught, Trap, "exception");
}

#[test]
fn thrown_exceptions_count_as_the_guests_memory() {
    let (rig, body) = (Rig::new(1), format!("(loop {CATCH_SEVEN} drop (br 0)) unreachable"));
    fails(run(&rig, memory_limit(MIB), tiny(TAG, &body)), OutOfMemory, "memory limit is 1.0 MiB");
    rig.assert_empties();
}

#[test]
fn a_feature_that_is_off_is_named_and_not_taken_for_corruption() {
    let rig = Rig::new(1);
    for (items, body, name) in [
        ("(memory 1 1 shared)", "i32.const 0", "threads;"),
        ("(memory i64 1)", "i32.const 0", "64-bit memory;"),
        ("(type (struct (field i32)))", "i32.const 0", "garbage-collected types;"),
        (TAG, "try catch_all end i32.const 0", "legacy exceptions; build it with the standard"),
        ("(memory 1 (pagesize 1))", "i32.const 0", "custom page sizes;"),
    ] {
        let text = format!("that are off in this host: {name}");
        fails(rig.load_bytes(tiny(items, body)), InvalidComponent, &text);
    }
}

/// Exports as a command's `run`, and as `plain`, a function that exits and may run only once.
fn exiting(status: u32) -> Vec<u8> {
    let text = format!(
        r#"(component
            (import "wasi:cli/exit@0.2.0" (instance $cli (export "exit" (func (param "status" (result))))))
            (core func $exit (canon lower (func $cli "exit")))
            (core module $m
                (import "cli" "exit" (func $exit (param i32)))
                (global $started (mut i32) (i32.const 0))
                (func (export "run") (result i32)
                    (if (global.get $started) (then unreachable))
                    (global.set $started (i32.const 1))
                    (call $exit (i32.const {status}))
                    unreachable))
            (core instance $i (instantiate $m (with "cli" (instance (export "exit" (func $exit))))))
            (func $run (result (result)) (canon lift (core func $i "run")))
            (instance $command (export "run" (func $run)))
            (export "wasi:cli/run@0.2.0" (instance $command))
            (export "plain" (func $run)))"#
    );
    wat::parse_str(text).expect("the text is well formed")
}

#[test]
fn a_command_that_exits_with_0_has_succeeded_and_any_other_exit_is_a_trap() {
    let rig = Rig::new(1);
    let [success, failure] = [0, 1].map(|status| rig.load_bytes(exiting(status)).unwrap());
    for _ in 0..2 {
        function(&success, "run").call::<()>(()).wait().unwrap();
    }
    fails(function(&failure, "run").call::<()>(()).wait(), Trap, "exited with status 1");
    fails(function(&success, "plain").call::<()>(()).wait(), Trap, "exited with status 0");
}
