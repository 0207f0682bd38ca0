//! The order of an object's calls, and what runs in parallel.

use std::thread;

use alongside::ErrorKind::{Cancelled, Poisoned};
use alongside::{Progress, per_device};
use testkit::{Rig, eventually};

use crate::expect::{error, failure};
use crate::gate::Gate;
use crate::samples::{D0, D1, FOREVER, counter, probe};

#[test]
fn submitted_calls_run_one_at_a_time_in_their_order() {
    let rig = Rig::new(2);
    let (gate, object) = (Gate::new(&rig), probe(&rig, "a").on(rig.devices()));
    gate.hold(&object);
    let push = |entry| object.call::<Vec<u64>>("push", (entry,)).submit().unwrap();
    let pending: Vec<_> = (0..100).map(push).collect();
    assert!(pending.iter().all(|call| !call.is_done()));
    drop(gate);
    for (call, length) in pending.into_iter().zip(1..) {
        assert_eq!(call.wait().unwrap(), [length; 2]);
    }
}

#[test]
fn calls_from_many_threads_have_the_same_order_on_every_device() {
    let rig = Rig::new(3);
    let object = probe(&rig, "a").on(rig.devices());
    thread::scope(|scope| {
        for (thread, ids) in [[0, 1, 2], [2, 1, 0], [1, 2, 0], [0, 2, 1]].iter().enumerate() {
            let view = object.on(rig.pick(ids));
            scope.spawn(move || {
                for nth in 0..100 {
                    view.call::<Vec<u64>>("push", (thread * 100 + nth,)).submit().unwrap();
                }
            });
        }
    });
    let logs: Vec<Vec<u64>> = object.call("log", ()).wait().unwrap();
    assert_eq!((logs[0].len(), &logs[1], &logs[2]), (400, &logs[0], &logs[0]));
    for thread in 0..4 {
        assert!(logs[0].iter().filter(|entry| **entry / 100 == thread).is_sorted());
    }
}

#[test]
fn a_blocking_call_does_not_overtake_submitted_ones() {
    let rig = Rig::new(1);
    let object = counter(&rig, 0).on(D0);
    for round in 1..=200 {
        object.call::<i32>("add", (1,)).submit().unwrap();
        assert_eq!(object.call::<i32>("add", (1,)).wait().unwrap(), 2 * round);
    }
}

#[test]
fn a_call_that_nobody_waits_for_ends_even_after_a_run_of_blocking_ones() {
    let rig = Rig::new(1);
    let object = probe(&rig, "a").on(D0);
    for _ in 0..10 {
        for entry in 0..50 {
            object.call::<u64>("push", (entry,)).wait().unwrap();
        }
        let pending = object.call::<u64>("push", (0,)).submit().unwrap();
        eventually("the call ended", || pending.is_done());
    }
}

#[test]
fn devices_run_in_parallel() {
    for method in ["sleep", "spin"] {
        let rig = Rig::new(2);
        let object = probe(&rig, "a").on(rig.devices());
        let slow = object.call::<()>(method, (per_device([FOREVER, 0]),)).submit().unwrap();
        eventually("both devices started", || rig.printed("construct a") == [0, 1]);
        assert_eq!(object.on(D1).call::<u64>("push", (0,)).wait().unwrap(), 1);
        assert!(!slow.is_done());
        slow.cancel();
        let error = error(slow.wait(), Cancelled, &["device 0"]);
        assert_eq!(error.progress(), [(D0, Progress::Failed), (D1, Progress::Finished)]);
    }
}

#[test]
fn a_slow_call_does_not_hold_up_other_objects_on_its_device() {
    for method in ["sleep", "spin"] {
        let rig = Rig::new(1);
        let (object, other) = (probe(&rig, "slow").on(D0), counter(&rig, 0).on([D0]));
        let slow = object.call::<()>(method, (FOREVER,)).submit().unwrap();
        eventually("the slow call started", || rig.printed("construct slow") == [0]);
        // Submitted, so that it is the device's worker that has to make room.
        assert_eq!(other.call::<Vec<i32>>("add", (1,)).submit().unwrap().wait().unwrap(), [1]);
        other.close().unwrap();
        assert!(!slow.is_done());
        slow.cancel();
        error(slow.wait(), Cancelled, &[]);
        failure(object.call("label", ()), Poisoned, &["cancelled"]);
    }
}

#[test]
fn a_call_cancelled_while_it_waits_never_starts_and_poisons_nothing() {
    let rig = Rig::new(1);
    let (gate, object) = (Gate::new(&rig), probe(&rig, "a").on(D0));
    gate.hold(&object);
    let [one, two, three] = [1, 2, 3].map(|it| object.call::<u64>("push", (it,)).submit().unwrap());
    two.cancel();
    assert_eq!(error(two.wait(), Cancelled, &[]).progress(), [(D0, Progress::NeverStarted)]);
    drop(gate);
    assert_eq!((one.wait().unwrap(), three.wait().unwrap()), (1, 2));
}
