//! What a timeout counts, and what it does not.

use std::thread;
use std::time::Duration;

use alongside::ErrorKind::*;
use alongside::{Array, Cluster, Options, Specialization, Tensor, Value};
use testkit::{Rig, cache_directory, fixture};

use crate::deed::Deed;
use crate::expect::fails;
use crate::guests::{FIRST, FOREVER, act, busy, ping, probe, run, scripted, tiny, unruly};

fn within(millis: u64) -> Options {
    Options::new().timeout(Duration::from_millis(millis))
}

#[test]
fn a_timeout_counts_running_and_sleeping() {
    let rig = Rig::new(1);
    for method in ["spin", "sleep"] {
        let call = probe(&rig, within(100), "a").call::<()>(method, (60_000,));
        fails(call.wait(), Timeout, "timeout of 100ms");
    }
}

#[test]
fn a_timeout_counts_output_and_start_functions() {
    let rig = Rig::new(1);
    fails(act(&unruly(&rig, within(100)), Deed::Flood(u64::MAX)), Timeout, "100ms");
    let endless_start = tiny("(func $start (loop br 0)) (start $start)", "i32.const 0");
    fails(run(&rig, within(100), endless_start), Timeout, "100ms");
}

#[test]
fn the_constructor_and_the_method_each_get_the_whole_timeout() {
    let rig = Rig::new(1);
    let object = scripted(&rig, within(2000), &Deed::Nap(1100), &Deed::Nothing);
    assert_eq!(act(&object, Deed::Nap(1100)).unwrap(), "");
}

#[test]
fn a_destructor_is_not_held_to_the_objects_timeout() {
    let rig = Rig::new(1);
    let object = scripted(&rig, within(1000), &Deed::Nothing, &Deed::Nap(1100));
    assert_eq!(ping(&object).unwrap(), 1);
    object.close().unwrap();
}

#[test]
fn a_timeout_does_not_count_waiting_behind_the_objects_other_calls() {
    let rig = Rig::new(1);
    let object = probe(&rig, within(1000), "a");
    let _naps = [(); 11].map(|()| object.call::<()>("sleep", (100,)).submit().unwrap());
    assert_eq!(object.call::<u64>("push", (0,)).wait().unwrap(), 1);
}

#[test]
fn a_timeout_does_not_count_waiting_for_an_input() {
    let rig = Rig::new(1);
    let same = Specialization::new().out_specs_fn(|specs| Ok(specs.to_vec()));
    let slow = probe(&rig, Options::new(), "a").method("relay").unwrap().specialize(same).unwrap();
    let x = rig.put(Tensor::from_vec(&[1], vec![7_u8]).unwrap(), FIRST).unwrap();
    let promise = slow.call::<Array>((&x, 1200, [0; 0])).submit().unwrap();
    let arguments = (&promise.arrays().unwrap()[0], 0, [0; 0]);
    let y: Array = probe(&rig, within(1000), "b").call("relay", arguments).wait().unwrap();
    assert_eq!(y.read().unwrap().as_slice::<u8>().unwrap(), [7]);
}

#[test]
fn a_timeout_does_not_count_waiting_for_the_worker() {
    let rig = Rig::new(1);
    let hogs: Vec<_> = (0..8).map(|nth| busy(&rig, "spin", &nth.to_string())).collect();
    // It watches the clock for longer than its timeout, but runs for only a ninth of that time.
    let outcome = probe(&rig, within(1000), "a").call::<Value>("spin", (1200,)).wait();
    hogs.iter().for_each(|(_, pending)| pending.cancel());
    assert_eq!(outcome.unwrap(), Value::Unit);
}

#[test]
fn a_timeout_does_not_count_a_sleep_that_ends_late_because_the_worker_is_held() {
    // Output is handed over on the worker, so this keeps it as one long instruction would.
    let hold = |_| thread::sleep(Duration::from_millis(800));
    let builder = Cluster::builder().cache_directory(Some(cache_directory()));
    let cluster = builder.on_output(hold).local(1).unwrap();
    let class = cluster.load(fixture("unruly")).unwrap().class("unruly").unwrap();
    let create = |options| {
        let deeds = (Deed::Nothing, Deed::Nothing);
        let object = class.with_options(options).create(deeds).unwrap().on(FIRST);
        ping(&object).map(|_| object).unwrap()
    };
    let naps = [Deed::Nap(200), Deed::NapUntil(200)].map(|nap| (create(within(1000)), nap));
    let hog = create(Options::new());
    let naps = naps.map(|(object, nap)| object.call::<String>("act", (nap,)).submit().unwrap());
    hog.call::<String>("act", (Deed::Flood(1),)).submit().unwrap().wait().unwrap();
    for nap in naps {
        assert_eq!(nap.wait().unwrap(), "");
    }
}

#[test]
fn a_timeout_counts_sleeping_beside_a_guest_that_overruns_every_turn() {
    let rig = Rig::new(1);
    let hog = unruly(&rig, Options::new()).call::<String>("act", (Deed::Fill,)).submit().unwrap();
    for nap in [Deed::Nap(FOREVER), Deed::NapUntil(FOREVER)] {
        fails(act(&unruly(&rig, within(100)), nap), Timeout, "100ms");
    }
    hog.cancel();
}

#[test]
fn the_longest_timeout_and_the_longest_sleep_overflow_nothing() {
    let rig = Rig::new(1);
    let patient = unruly(&rig, Options::new().timeout(Duration::MAX));
    assert_eq!(act(&patient, Deed::Nap(5)).unwrap(), "");
    fails(act(&unruly(&rig, within(100)), Deed::Nap(u64::MAX / 2_000_000)), Timeout, "100ms");
}
