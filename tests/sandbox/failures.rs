//! What an error says.

use alongside::ErrorKind::*;
use alongside::{Options, Progress, Value};
use serde::Deserialize;
use testkit::Rig;

use crate::deed::Deed;
use crate::expect::fails;
use crate::guests::{act, function, ping, probe, run, tiny, unruly};

#[test]
fn a_panic_shows_its_message_its_location_and_a_backtrace_with_names() {
    let rig = Rig::new(1);
    let error = fails(act(&unruly(&rig, Options::new()), Deed::Panic), Trap, "asked to panic");
    assert!(error.message().starts_with("the guest panicked at "), "{error}");
    assert!(error.message().contains("src/deeds.rs:"), "{error}");
    assert!(error.to_string().starts_with("unruly.act on device 0: "), "{error}");
    let backtrace = error.guest_backtrace().unwrap();
    assert_eq!(backtrace.lines().next().map(str::trim), Some("0: unruly::deeds::attempt"));
    assert!(error.to_string().ends_with(backtrace));
}

#[test]
fn a_runaway_recursion_takes_one_line_of_a_backtrace() {
    let overflow = act(&unruly(&Rig::new(1), Options::new()), Deed::Recurse);
    let error = fails(overflow, Trap, "the guest trapped: call stack exhausted");
    assert_eq!(error.guest_backtrace(), Some("   0: unruly::deeds::recurse (recursing)"));
}

#[test]
fn a_trap_in_a_component_without_names_numbers_its_frames() {
    let error =
        fails(run(&Rig::new(1), Options::new(), tiny("", "unreachable")), Trap, "unreachable");
    assert_eq!(error.guest_backtrace().map(str::trim), Some("0: <function 0>"));
}

#[test]
fn a_poisoned_instance_names_its_first_cause_every_time() {
    let rig = Rig::new(1);
    let object = unruly(&rig, Options::new());
    fails(act(&object, Deed::Panic), Trap, "asked to panic");
    let first = fails(ping(&object), Poisoned, "an earlier call of `act` failed (trap)");
    assert!(first.message().ends_with("asked to panic"), "{first}");
    fails(act(&object, Deed::Exit(1)), Poisoned, first.message());
}

#[test]
fn a_guests_err_carries_its_value_and_leaves_the_instance_alive() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Refusal {
        code: u32,
        reason: String,
    }
    let rig = Rig::new(1);
    let object = probe(&rig, Options::new(), "a");
    let error = fails(object.call::<u32>("check", ([0],)).wait(), GuestError, "device 0 refuses");
    let refusal = Refusal { code: 0, reason: "device 0 refuses".into() };
    assert_eq!(error.guest_value::<Refusal>().unwrap().unwrap(), refusal);
    assert_eq!(object.call::<u32>("check", ([1],)).wait().unwrap(), 0);
}

#[test]
fn an_error_says_how_far_the_call_got_on_each_device() {
    let rig = Rig::new(3);
    let object = probe(&rig, Options::new(), "a");
    let panic_on = |devices: &[u32], victim: u32| {
        object.on(rig.pick(devices)).call::<Value>("panic-on", ([victim],)).wait()
    };
    fails(panic_on(&[2], 2), Trap, "on device 2");
    let error = fails(panic_on(&[0, 1, 2], 1), Trap, "on device 1");
    let progress: Vec<_> = error.progress().iter().map(|(device, it)| (device.id(), *it)).collect();
    assert_eq!(
        progress,
        [(0, Progress::Finished), (1, Progress::Failed), (2, Progress::NeverStarted)]
    );
    assert_eq!(error.device(), rig.device(1).ok());
    assert_eq!((error.class(), error.method()), (Some("probe"), Some("panic-on")));
}

#[test]
fn wrong_arguments_and_results_leave_the_instance_alive_and_a_close_does_not() {
    let rig = Rig::new(1);
    let object = unruly(&rig, Options::new());
    fails(object.call::<u32>("ping", (1,)).wait(), InvalidArgument, "");
    fails(object.call::<String>("ping", ()).wait(), InvalidResult, "");
    assert_eq!(ping(&object).unwrap(), 2);
    object.close().unwrap();
    fails(ping(&object), Deleted, "closed");
}

#[test]
fn a_misbuilt_tensor_fails_with_its_cause() {
    let rig = Rig::new(1);
    let misbuild = function(&rig.guest("handwritten"), "misbuild");
    for (how, kind, text) in [
        ("too-few-bytes", Trap, "15"),
        ("too-many-bytes", Trap, "wrote 17 bytes"),
        ("bad-bool", Trap, "bool"),
        ("bad-offsets", Trap, "tensor cannot be made"),
        ("bad-utf8", Trap, "UTF-8"),
        ("overflowing-shape", Trap, "1099511627776"),
        ("huge-shape", OutOfMemory, "memory limit"),
    ] {
        fails(misbuild.call::<Value>((how,)).wait(), kind, text);
    }
    drop(misbuild);
    rig.assert_empties();
}
