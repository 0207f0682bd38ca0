//! Creating objects, and constructing their instances.

use std::collections::HashSet;
use std::sync::Barrier;
use std::thread;

use alongside::ErrorKind::{GuestError, InvalidArgument, Poisoned, Trap};
use alongside::{Array, Object, per_device};
use testkit::Rig;

use crate::expect::{error, failure, refusal};
use crate::samples::{D0, D1, D2, D3, Facts, counter, facts, floats, probe, vector};

#[test]
fn creating_an_object_contacts_no_device() {
    let rig = Rig::new(2);
    let class = rig.guest("probe").class("probe").unwrap();
    let before = rig.traffic();
    let _object = class.create(("a",)).unwrap().on(rig.devices());
    assert_eq!(rig.traffic(), before);
    assert_eq!((rig.usage().unwrap().store_entries, rig.output()), (0, vec![]));
}

#[test]
fn creating_an_object_checks_the_constructors_arguments() {
    let class = Rig::new(1).guest("counter").class("counter").unwrap();
    error(class.create(("five",)), InvalidArgument, &["counter", "`start`", "s32", "five"]);
    error(class.create(()), InvalidArgument, &["expected 1 argument, but got 0"]);
}

#[test]
fn an_object_keeps_its_arguments_as_they_were_at_its_creation() {
    let rig = Rig::new(1);
    let mut label = "first".to_owned();
    let object = probe(&rig, &label);
    label.replace_range(.., "later");
    assert_eq!(object.on(D0).call::<String>("label", ()).wait().unwrap(), "first");
}

#[test]
fn a_uid_fits_63_bits_and_is_never_reused() {
    let classes = [(); 2].map(|()| Rig::new(1).guest("counter").class("counter").unwrap());
    let uids: HashSet<_> =
        (0..200).map(|nth| classes[nth % 2].create((0,)).unwrap().uid()).collect();
    assert_eq!(uids.len(), 200);
    assert!(uids.into_iter().all(|uid| i64::try_from(uid).is_ok()));
}

#[test]
fn the_first_call_to_reach_a_device_constructs_the_instance_there() {
    let rig = Rig::new(3);
    let object = probe(&rig, "a");
    object.on(D2).call::<u64>("push", (0,)).wait().unwrap();
    assert_eq!(rig.printed("construct a"), [2]);
    object.on([D0, D2]).call::<Vec<u64>>("push", (0,)).wait().unwrap();
    assert_eq!(rig.printed("construct a"), [0, 2]);
}

#[test]
fn first_calls_that_race_construct_once() {
    let rig = Rig::new(2);
    for label in (0..10).map(|round| round.to_string()) {
        let (object, start) = (probe(&rig, &label), Barrier::new(6));
        thread::scope(|scope| {
            for devices in [&[D0][..], &[D1], &[D0, D1], &[D1, D0], &[D0], &[D1]] {
                scope.spawn(|| {
                    start.wait();
                    object.on(&*devices).call::<Vec<u64>>("push", (0,)).wait().unwrap();
                });
            }
        });
        assert_eq!(rig.printed(&format!("construct {label}")), [0, 1]);
        assert_eq!(object.on([D0, D1]).call::<Vec<u64>>("push", (0,)).wait().unwrap(), [5, 5]);
    }
}

#[test]
fn the_constructor_follows_the_first_on() {
    let rig = Rig::new(4);
    let object = probe(&rig, per_device(["a", "b", "c"]));
    let _first = object.on([D3, D1, D0]);
    let alone = object.on(D1);
    assert_eq!(alone.call::<Facts>("born", ()).wait().unwrap(), facts(1, 1, 3));
    assert_eq!(alone.call::<Facts>("facts", ()).wait().unwrap(), facts(1, 0, 1));
    assert_eq!(object.on([D0, D3]).call::<Vec<String>>("label", ()).wait().unwrap(), ["c", "a"]);
}

#[test]
fn without_an_on_the_constructor_follows_the_first_call() {
    let rig = Rig::new(2);
    let object = probe(&rig, per_device(["a", "b"]));
    let x = rig.put(vector(&[0.0, 1.0]), [D1, D0]).unwrap();
    object.call::<Array>("relay", (x, 0, [9])).wait().unwrap();
    assert_eq!((rig.printed("construct a"), rig.printed("construct b")), (vec![1], vec![0]));
    let born: Vec<Facts> = object.on([D0, D1]).call("born", ()).wait().unwrap();
    assert_eq!(born, [facts(0, 1, 2), facts(1, 0, 2)]);
}

#[test]
fn outside_its_first_devices_the_constructor_sees_the_calls_facts() {
    let rig = Rig::new(4);
    let object = probe(&rig, "a").on([D0, D1]);
    let born: Vec<Facts> = object.on([D1, D2, D3]).call("born", ()).wait().unwrap();
    assert_eq!(born, [facts(1, 1, 2), facts(2, 1, 3), facts(3, 2, 3)]);
}

#[test]
fn per_device_constructor_values_serve_only_the_first_devices() {
    let rig = Rig::new(3);
    let object = probe(&rig, per_device(["a", "b"])).on([D0, D1]);
    refusal(object.on([D1, D2]).call("label", ()), &["constructor", "`label`", "device 2"]);
    let short = probe(&rig, per_device(["a", "b"])).on(rig.devices());
    refusal(short.call("label", ()), &["`label`", "2 devices", "[0, 1, 2]"]);
    refusal(short.on([D0, D1]).call("label", ()), &["first `.on(...)`", "create it again"]);
    assert_eq!(rig.output(), []);
}

#[test]
fn state_persists_and_is_separate_for_each_device_and_object() {
    let rig = Rig::new(2);
    let (one, other) = (counter(&rig, 5), counter(&rig, 5));
    let add = |object: Object| object.call::<i32>("add", (1,)).wait().unwrap();
    assert_eq!([add(one.on(D0)), add(one.on(D0))], [6, 7]);
    assert_eq!([add(one.on(D1)), add(other.on(D0)), add(one.on(D0))], [6, 6, 8]);
}

#[test]
fn a_constructor_takes_arrays_and_tensors_as_a_method_does() {
    let rig = Rig::new(2);
    let (class, whole) = (rig.guest("probe").class("keeper").unwrap(), vector(&[1.0, 2.0, 4.0]));
    let array = rig.put(&whole, [D1, D0]).unwrap();
    let sums =
        |object: &Object| -> Vec<f64> { object.on(rig.devices()).call("sum", ()).wait().unwrap() };
    let sharded = class.create((&array,)).unwrap();
    array.delete();
    assert_eq!(sums(&sharded), [4.0, 3.0]);
    assert_eq!(sums(&class.create((&whole,)).unwrap()), [7.0, 7.0]);
    let own = per_device([vector(&[8.0]), whole]);
    assert_eq!(sums(&class.create((own,)).unwrap()), [8.0, 7.0]);

    let kept: Array = sharded.on(rig.devices()).call("get", ()).wait().unwrap();
    assert_eq!((kept.sharding(), floats(&kept)), (array.sharding(), vec![1.0, 2.0, 4.0]));
}

#[test]
fn a_failed_constructor_fails_the_call_and_is_not_run_again() {
    let rig = Rig::new(1);
    for (label, kind, cause) in [
        ("refuse", GuestError, "the constructor refused"),
        ("panic", Trap, "the constructor panicked"),
    ] {
        let object = probe(&rig, label).on(D0);
        failure(object.call("label", ()), kind, &["in the constructor", cause]);
        failure(object.call("label", ()), Poisoned, &[cause]);
        object.close().unwrap();
        assert_eq!(rig.printed(&format!("construct {label}")), [0]);
        assert_eq!(rig.printed(&format!("destruct {label}")), [0; 0]);
    }
}

#[test]
fn a_constructor_that_fails_on_one_device_leaves_the_others_sound() {
    let rig = Rig::new(2);
    let object = probe(&rig, per_device(["a", "refuse"])).on(rig.devices());
    let error = failure(object.call("push", (1,)), GuestError, &["device 1"]);
    assert_eq!(error.guest_value::<String>().unwrap().unwrap(), "the constructor refused");
    assert_eq!(object.on(D0).call::<Vec<u64>>("log", ()).wait().unwrap(), [1]);
}
