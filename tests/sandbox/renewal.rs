//! When an instance is made anew: `restart`, `fresh`, and functions.

use alongside::ErrorKind::*;
use alongside::{Options, Value};
use testkit::Rig;

use crate::expect::fails;
use crate::guests::{FOREVER, function, probe};

#[test]
fn restart_constructs_anew_only_where_the_instance_failed() {
    let rig = Rig::new(2);
    let object = probe(&rig, Options::new().restart(true), "a").on(rig.devices());
    let push = || object.call::<Vec<u64>>("push", (0,)).wait().unwrap();
    assert_eq!(push(), [1, 1]);
    for survivor in [2, 3] {
        fails(object.call::<Value>("panic-on", ([1],)).wait(), Trap, "asked to panic");
        assert_eq!(push(), [survivor, 1]);
    }
    object.close().unwrap();
    assert_eq!(rig.printed("construct a"), [0, 1, 1, 1]);
    assert_eq!(rig.printed("destruct a"), [0, 1]);
}

#[test]
fn restart_still_fails_calls_that_were_submitted_before_the_failure_was_reported() {
    let rig = Rig::new(1);
    let object = probe(&rig, Options::new().restart(true), "a");
    let doomed = object.call::<()>("sleep", (FOREVER,)).submit().unwrap();
    let queued = [(); 2].map(|()| object.call::<u64>("push", (0,)).submit().unwrap());
    testkit::eventually("the call started", || rig.printed("construct a") == [0]);
    doomed.cancel();
    for call in queued {
        fails(call.wait(), Poisoned, "cancelled");
    }
    assert_eq!(object.call::<u64>("push", (0,)).wait().unwrap(), 1);
}

#[test]
fn restart_runs_a_failed_constructor_again() {
    let rig = Rig::new(1);
    let object = probe(&rig, Options::new().restart(true), "refuse");
    for _ in 0..2 {
        fails(object.call::<u64>("push", (0,)).wait(), GuestError, "the constructor refused");
    }
    assert_eq!(rig.printed("construct refuse"), [0, 0]);
}

#[test]
fn a_fresh_object_is_constructed_and_destructed_around_each_call() {
    let rig = Rig::new(1);
    let object = probe(&rig, Options::new().fresh(true), "a");
    for calls in 1..=3 {
        assert_eq!(object.call::<u64>("push", (0,)).wait().unwrap(), 1);
        assert_eq!([rig.printed("construct a").len(), rig.printed("destruct a").len()], [calls; 2]);
        assert_eq!(rig.usage().unwrap().guest_memory_bytes, 0);
    }
    fails(object.call::<()>("panic-on", ([0],)).wait(), Trap, "asked to panic");
    assert_eq!(object.call::<u64>("push", (0,)).wait().unwrap(), 1);
}

#[test]
fn a_fresh_objects_call_fails_if_its_destructor_does() {
    let rig = Rig::new(1);
    let object = probe(&rig, Options::new().fresh(true), "panic-on-drop");
    fails(object.call::<u64>("push", (0,)).wait(), Trap, "in the destructor");
}

#[test]
fn a_fresh_function_remembers_nothing() {
    let rig = Rig::new(1);
    let bump = function(&rig.guest("probe").with_options(Options::new().fresh(true)), "bump");
    assert_eq!([(); 3].map(|()| bump.call::<u64>(()).wait().unwrap()), [1, 1, 1]);
}

#[test]
fn the_instance_that_serves_functions_is_replaced_after_a_failure() {
    let rig = Rig::new(1);
    let component = rig.guest("probe");
    let bump = || function(&component, "bump").call::<u64>(()).wait().unwrap();
    assert_eq!([bump(), bump()], [1, 2]);
    let crash = function(&component, "crash").call::<()>(()).submit().unwrap();
    assert_eq!(bump(), 1);
    fails(crash.wait(), Trap, "asked to crash");
}
