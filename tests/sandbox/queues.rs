//! No object's queue grows without bound.

use std::pin::pin;

use alongside::ErrorKind::*;
use alongside::{Options, Tensor, Value};
use testkit::Rig;

use crate::expect::{fails, is_waiting};
use crate::guests::{busy, probe};

#[test]
fn submit_waits_while_an_object_has_too_many_calls_but_cancels_and_other_objects_do_not() {
    let rig = Rig::new(1);
    let (object, stuck) = busy(&rig, "sleep", "a");
    let push = || object.call::<u64>("push", (0,));
    let queued: Vec<_> = (1..4096).map(|_| push().submit().unwrap()).collect();
    assert!(is_waiting(pin!(push().submit_async())));
    assert_eq!(rig.usage().unwrap().calls, 4096, "a submit that was given up sends nothing");
    assert_eq!(probe(&rig, Options::new(), "b").call::<u64>("push", (0,)).wait().unwrap(), 1);

    queued[0].cancel();
    let last = push().submit().unwrap();
    assert!(!stuck.is_done());
    stuck.cancel();
    fails(last.wait(), Poisoned, "cancelled");
}

#[test]
fn submit_waits_while_an_object_has_too_many_bytes_outstanding() {
    let rig = Rig::new(1);
    let (object, stuck) = busy(&rig, "sleep", "a");
    let large = Tensor::from_vec(&[100 << 20], vec![0_u8; 100 << 20]).unwrap();
    let relay = || object.call::<Value>("relay", (&large, 0, [0; 0]));
    let queued = [relay().submit().unwrap(), relay().submit().unwrap()];
    assert!(is_waiting(pin!(relay().submit_async())));

    queued[0].cancel();
    let last = relay().submit().unwrap();
    assert!(!stuck.is_done());
    stuck.cancel();
    fails(last.wait(), Poisoned, "cancelled");
}
