//! What a guest's own failures look like to its caller.

use alongside::ErrorKind::{GuestError, Poisoned, Trap};
use alongside::Progress::{Failed, Finished, NeverStarted};
use serde::Deserialize;
use testkit::Rig;

use crate::expect::failure;
use crate::samples::{D0, D1, D2, probe};

#[test]
fn an_err_is_a_guest_error_that_carries_its_value_and_the_instance_lives() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Refusal {
        code: u32,
        reason: String,
    }
    let rig = Rig::new(2);
    let object = probe(&rig, "a").on(rig.devices());
    object.call::<Vec<u64>>("push", (0,)).wait().unwrap();
    let error = failure(object.call("check", ([1],)), GuestError, &["device 1 refuses"]);
    let refusal = Refusal { code: 1, reason: "device 1 refuses".into() };
    assert_eq!(error.guest_value::<Refusal>().unwrap().unwrap(), refusal);
    assert_eq!(
        (error.device(), error.class(), error.method()),
        (Some(D1), Some("probe"), Some("check"))
    );
    assert_eq!(object.call::<Vec<u64>>("push", (0,)).wait().unwrap(), [2, 2]);
}

#[test]
fn a_panic_is_a_trap_with_the_guests_message_and_backtrace() {
    let rig = Rig::new(1);
    let call = probe(&rig, "a").on(D0).call("panic-on", ([0],));
    let error = failure(call, Trap, &["probe.panic-on on device 0", "asked to panic on device 0"]);
    assert!(error.guest_backtrace().unwrap().contains("probe.panic-on"), "{error}");
}

#[test]
fn a_trap_poisons_one_instance_which_is_neither_rebuilt_nor_destructed() {
    let rig = Rig::new(2);
    let object = probe(&rig, "a").on(rig.devices());
    failure(object.call("panic-on", ([0],)), Trap, &[]);
    failure(object.on(D0).call("label", ()), Poisoned, &["`panic-on`", "asked to panic"]);
    assert_eq!(object.on(D1).call::<String>("label", ()).wait().unwrap(), "a");
    object.close().unwrap();
    assert_eq!((rig.printed("construct a"), rig.printed("destruct a")), (vec![0, 1], vec![1]));
}

#[test]
fn an_error_says_for_each_device_how_far_the_call_got() {
    let rig = Rig::new(3);
    let object = probe(&rig, "a").on(rig.devices());
    failure(object.on(D2).call("panic-on", ([2],)), Trap, &[]);
    let summary = "failed on [1]; never started on [2]; finished on [0]";
    let error = failure(object.call("check", ([1],)), GuestError, &[summary]);
    assert_eq!(error.progress(), [(D0, Finished), (D1, Failed), (D2, NeverStarted)]);
}
