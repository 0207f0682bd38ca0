//! Cancelling calls, and closing a cluster that has some pending.

use alongside::ErrorKind::*;
use alongside::{Array, Options, Progress, Specialization, Tensor};
use testkit::Rig;

use crate::expect::fails;
use crate::guests::{FIRST, FOREVER, busy, probe};

#[test]
fn cancelling_a_running_or_sleeping_call_poisons_its_instance() {
    let rig = Rig::new(1);
    for method in ["spin", "sleep"] {
        let (object, pending) = busy(&rig, method, method);
        pending.cancel();
        let error = fails(pending.wait(), Cancelled, "cancelled");
        assert_eq!(error.progress(), [(FIRST, Progress::Failed)]);
        fails(object.call::<u64>("push", (0,)).wait(), Poisoned, "(cancelled)");
        object.close().unwrap();
        assert_eq!(rig.printed(&format!("destruct {method}")), [0; 0]);
    }
    rig.assert_empties();
}

#[test]
fn a_queued_call_that_is_cancelled_ends_without_waiting_for_those_ahead() {
    let rig = Rig::new(1);
    let (object, ahead) = busy(&rig, "sleep", "a");
    let queued = object.call::<()>("say", ("ran",)).submit().unwrap();
    queued.cancel();
    let error = fails(queued.wait(), Cancelled, "cancelled");
    assert_eq!(error.progress(), [(FIRST, Progress::NeverStarted)]);
    assert!(!ahead.is_done());
    ahead.cancel();
}

#[test]
fn calls_that_are_cancelled_before_they_start_leave_the_instance_sound() {
    let rig = Rig::new(1);
    let same = Specialization::new().out_specs_fn(|specs| Ok(specs.to_vec()));
    let slow = probe(&rig, Options::new(), "a").method("relay").unwrap().specialize(same).unwrap();
    let x = rig.put(Tensor::from_vec(&[1], vec![7_u8]).unwrap(), FIRST).unwrap();
    let promise = slow.call::<Array>((&x, FOREVER, [0; 0])).submit().unwrap();
    let object = probe(&rig, Options::new(), "b");
    let push = |entry: u64| object.call::<u64>("push", (entry,)).submit().unwrap();
    let relay = || object.call::<Array>("relay", (&promise.arrays().unwrap()[0], 0, [0; 0]));

    let (_, awaiting, queued, _) = (push(1), relay().submit().unwrap(), push(2), push(3));
    queued.cancel();
    awaiting.cancel();
    let error = fails(awaiting.wait(), Cancelled, "cancelled");
    assert_eq!(error.progress(), [(FIRST, Progress::NeverStarted)]);
    assert_eq!(object.call::<Vec<u64>>("log", ()).wait().unwrap(), [1, 3]);

    let starved = relay().submit().unwrap();
    promise.cancel();
    fails(starved.wait(), Cancelled, "an input was never made");
    assert_eq!(push(4).wait().unwrap(), 3);
}

#[test]
fn cancelling_a_call_that_has_ended_does_nothing() {
    let rig = Rig::new(1);
    let object = probe(&rig, Options::new(), "a");
    let [first, second] = [(); 2].map(|()| object.call::<u64>("push", (0,)).submit().unwrap());
    assert_eq!(second.wait().unwrap(), 2);
    first.cancel();
    assert_eq!(first.wait().unwrap(), 1);
    assert_eq!(object.call::<u64>("push", (0,)).wait().unwrap(), 3);
}

#[test]
fn closing_a_cluster_lets_short_calls_finish_cancels_the_rest_and_destructs_sound_instances() {
    let rig = Rig::new(1);
    let (stuck, endless) = busy(&rig, "sleep", "stuck");
    let queued = stuck.call::<()>("say", ("ran",)).submit().unwrap();
    let sound = probe(&rig, Options::new(), "sound");
    let short = sound.call::<()>("sleep", (100,)).submit().unwrap();
    rig.close();

    short.wait().unwrap();
    fails(endless.wait(), Cancelled, "cancelled");
    let error = fails(queued.wait(), Cancelled, "cancelled");
    assert_eq!(error.progress(), [(FIRST, Progress::NeverStarted)]);
    assert_eq!([rig.printed("destruct sound"), rig.printed("destruct stuck")], [vec![0], vec![]]);
    fails(sound.call::<u64>("push", (0,)).wait(), Deleted, "the cluster is closed");
}
