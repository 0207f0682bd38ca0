//! What keeps an object alive, and how it goes.

use alongside::ErrorKind::{Deleted, GuestError, Trap};
use alongside::{Array, Value, per_device};
use testkit::{Rig, eventually};

use crate::expect::{error, failure};
use crate::gate::Gate;
use crate::samples::{D0, D1, D2, D3, NOWHERE, counter, function, probe, promising, ramp};

#[test]
fn an_object_is_removed_from_exactly_the_devices_that_calls_were_sent_to() {
    let rig = Rig::new(5);
    let object = probe(&rig, "a");
    object.on(D3).call::<u64>("push", (0,)).wait().unwrap();
    let x = rig.put(ramp(&[2]), D0).unwrap();
    object.call::<Array>("relay", (x, 0, NOWHERE)).wait().unwrap();
    failure(object.on(D2).call("check", ([2],)), GuestError, &[]);
    let _named_but_never_called = object.on(D1);

    object.close().unwrap();
    assert_eq!(rig.printed("destruct a"), [0, 2, 3]);
    assert_eq!(rig.printed("construct a"), [0, 2, 3]);
    assert_eq!(rig.usage().unwrap().store_entries, 0);
}

#[test]
fn dropping_the_last_handle_runs_each_destructor_once() {
    let rig = Rig::new(3);
    let object = probe(&rig, "a").on([D2, D0]);
    let clone = object.clone();
    object.call::<Vec<u64>>("push", (0,)).wait().unwrap();
    drop(object);
    assert_eq!(clone.call::<Vec<u64>>("push", (0,)).wait().unwrap(), [2, 2]);
    drop(clone);
    rig.assert_empties();
    assert_eq!(rig.printed("destruct a"), [0, 2]);
}

#[test]
fn an_object_never_called_runs_no_constructor_and_no_destructor() {
    let rig = Rig::new(2);
    probe(&rig, "closed").on(rig.devices()).close().unwrap();
    drop(probe(&rig, "dropped").on(rig.devices()));
    drop(probe(&rig, "unsent").on(D0).call::<String>("label", ()));
    rig.assert_empties();
    assert_eq!(rig.output(), []);
}

/// What an object has printed.
fn lines_of(rig: &Rig, uid: u64) -> Vec<String> {
    rig.output().into_iter().filter(|line| line.uid == uid).map(|line| line.text).collect()
}

#[tokio::test]
async fn calls_already_submitted_finish_before_close_runs_the_destructor() {
    let rig = Rig::new(1);
    let (gate, object) = (Gate::new(&rig), probe(&rig, "a").on(D0));
    gate.hold(&object);
    let earlier = object.call::<()>("say", ("earlier",)).submit().unwrap();
    // `biased` polls in order, so the close has its place before the gate opens.
    let (closed, ()) = tokio::join!(biased; object.close_async(), async {
        failure(object.call("say", ("later",)), Deleted, &[]);
        drop(gate);
    });
    closed.unwrap();
    earlier.await.unwrap();
    assert_eq!(lines_of(&rig, object.uid()), ["construct a", "earlier", "destruct a"]);
}

#[test]
fn dropping_an_object_and_its_futures_neither_blocks_nor_cancels() {
    let rig = Rig::new(1);
    let (gate, object) = (Gate::new(&rig), probe(&rig, "a").on(D0));
    let uid = object.uid();
    gate.hold(&object);
    drop(object.call::<()>("say", ("one",)).submit().unwrap());
    drop(object.call::<()>("say", ("two",)).submit().unwrap().into_future());
    drop(object);
    assert_eq!(lines_of(&rig, uid), [""; 0]);
    drop(gate);
    rig.assert_empties();
    assert_eq!(lines_of(&rig, uid), ["construct a", "one", "two", "destruct a"]);
}

#[test]
fn a_view_a_bound_method_and_a_pending_call_each_keep_their_object_alive() {
    let rig = Rig::new(1);
    let view = counter(&rig, 0).on(D0);
    assert_eq!(view.call::<i32>("add", (1,)).wait().unwrap(), 1);
    let add = view.method("add").unwrap();
    drop(view);
    assert_eq!(add.call::<i32>((1,)).wait().unwrap(), 2);
    let call = add.call::<i32>((1,));
    drop(add);
    assert_eq!(call.submit().unwrap().wait().unwrap(), 3);
    rig.assert_empties();
}

#[test]
fn close_reports_a_failed_destructor_and_can_be_repeated() {
    let rig = Rig::new(3);
    let object = probe(&rig, per_device(["a", "panic-on-drop", "a"])).on(rig.devices());
    object.call::<Vec<u64>>("push", (0,)).wait().unwrap();
    error(object.close(), Trap, &["probe", "device 1", "the destructor panicked"]);
    object.close().unwrap();
    assert_eq!(rig.printed("destruct a"), [0, 2]);
    assert_eq!(rig.printed("destruct panic-on-drop"), [1]);
}

#[test]
fn dropping_survives_a_failed_destructor() {
    let rig = Rig::new(1);
    probe(&rig, "panic-on-drop").on(D0).call::<u64>("push", (0,)).wait().unwrap();
    rig.assert_empties();
    assert_eq!(rig.printed("destruct panic-on-drop"), [0]);
}

#[test]
fn handles_outlive_a_closed_cluster_harmlessly() {
    let rig = Rig::new(2);
    let (object, array) = (probe(&rig, "a").on(D1), rig.put(ramp(&[2]), D0).unwrap());
    object.call::<u64>("push", (0,)).wait().unwrap();
    rig.close();
    failure(object.call("push", (0,)), Deleted, &["the cluster is closed"]);
    error(array.read(), Deleted, &["the cluster is closed"]);
    object.close().unwrap();
    drop((object, array));
    assert_eq!(rig.printed("destruct a"), [1]);
}

#[test]
fn a_call_after_close_is_deleted_and_constructs_nothing() {
    let rig = Rig::new(2);
    let object = probe(&rig, "a").on(D0);
    let (method, prepared) = (object.method("label").unwrap(), object.call("label", ()));
    object.call::<String>("label", ()).wait().unwrap();
    object.close().unwrap();
    for call in [prepared, method.call(()), object.on(D1).call("label", ())] {
        failure(call, Deleted, &["probe.label", "closed"]);
    }
    assert_eq!(rig.printed("construct a"), [0]);
}

#[test]
fn instances_are_listed_while_they_live() {
    let rig = Rig::new(3);
    let object = probe(&rig, "a").on([D2, D0]);
    object.call::<Vec<u64>>("push", (0,)).wait().unwrap();
    let listed = rig.instances().unwrap().into_iter().map(|it| (it.device, it.uid, it.class));
    let expected = [D0, D2].map(|device| (device, object.uid(), Some("probe".to_owned())));
    assert_eq!(listed.collect::<Vec<_>>(), expected);
    drop(object);
    eventually("no instance was left", || rig.instances().unwrap().is_empty());
}

#[test]
fn nothing_remains_once_all_handles_are_gone() {
    let rig = Rig::new(2);
    {
        let x = rig.put(ramp(&[4, 2]), rig.devices()).unwrap();
        let keeper = rig.guest("probe").class("keeper").unwrap().create((&x,)).unwrap();
        let _kept: Array = keeper.on(rig.devices()).call("get", ()).wait().unwrap();
        let _never_constructed = keeper.class().create((&x,)).unwrap();
        // Each of these leaves shards that no array was made of.
        probe(&rig, "a").call::<Value>("relay", (&x, 0, [1])).wait().unwrap_err();
        function(&rig, "repeat").call::<Value>((&x, per_device([1, 3]))).wait().unwrap_err();
        function(&rig, "repeat").call::<String>((&x, 2)).wait().unwrap_err();
        drop(function(&rig, "repeat").call::<Value>((&x, 2)).submit().unwrap());
        drop(promising(&function(&rig, "unlike")).call::<Array>((&x,)).submit().unwrap());
        probe(&rig, "refuse").on(D0).call::<Value>("label", ()).wait().unwrap_err();
        assert_ne!(rig.usage().unwrap().shards, 0);
    }
    rig.assert_empties();
}
