//! Objects that are made of a snapshot.

use alongside::ErrorKind::{GuestError, InvalidArgument, OutOfMemory, Poisoned};
use alongside::ndarray::{Array2, Axis, concatenate, s};
use alongside::{Array, Object, Options, Value, per_device};
use testkit::Rig;

use super::{add, class, contents, counters, stash};
use crate::expect::{error, failure, refusal};

#[test]
fn a_fork_on_other_devices_goes_on_exactly_as_its_original_does() {
    let rig = Rig::new(4);
    let class = class(&rig, "walker");
    let walk = |walker: &Object| -> Vec<Vec<f64>> {
        (0..5).map(|_| walker.call("step", ()).wait().unwrap()).collect()
    };
    let original = class.create((7, 0.1)).unwrap().on(rig.pick(&[0, 1]));
    walk(&original);
    let fork = class.restore(&original.snapshot().wait().unwrap()).unwrap().on(rig.pick(&[3, 0]));
    assert_eq!(walk(&fork), walk(&original));
}

#[test]
fn floats_and_tensors_come_back_bit_for_bit() {
    let rig = Rig::new(3);
    let class = class(&rig, "walker");
    let floats = [-0.0, f64::from_bits(0x7ff8_0000_0000_0123), f64::from_bits(1)];
    let walker = class.create((0, per_device(floats))).unwrap().on(rig.devices());
    let table = Array2::from_shape_fn((5, 2), |(row, column)| row as f32 / (column as f32 + 3.0));
    let x = rig.put(&table, rig.devices()).unwrap();
    walker.call::<Value>("hold", (&x,)).wait().unwrap();

    let restored = class.restore(&walker.snapshot().wait().unwrap()).unwrap().on(rig.devices());
    assert_eq!(restored.call::<Vec<u64>>("bits", ()).wait().unwrap(), floats.map(f64::to_bits));
    let held: Array = restored.call("held", ()).wait().unwrap();
    for (held, given) in held.shards().iter().zip(x.shards().iter()) {
        assert_eq!(held.data().unwrap(), given.data().unwrap());
    }
}

#[test]
fn each_device_restores_once_when_a_call_first_reaches_it() {
    let rig = Rig::new(4);
    let class = class(&rig, "stash");
    let saved = stash(&class, &rig, &["a", "b", "c"]).snapshot().wait().unwrap();
    let restored = class.restore(&saved).unwrap().on(rig.pick(&[3, 2, 1]));
    assert_eq!(contents(&restored.on(rig.pick(&[1]))), ["c"]);
    assert_eq!(rig.printed("restored"), [1]);
    assert_eq!(contents(&restored), ["a", "b", "c"]);
    assert_eq!(rig.printed("restored"), [1, 2, 3]);
    refusal(restored.on(rig.devices()).call("size", ()), &["no state for device 0"]);
}

#[test]
fn on_another_number_of_devices_the_hook_gets_every_state_and_without_one_it_is_an_error() {
    let rig = Rig::new(4);
    let stashes = class(&rig, "stash");
    let saved = stash(&stashes, &rig, &["a", "b", "c"]).snapshot().wait().unwrap();
    assert_eq!(contents(&stashes.restore(&saved).unwrap().on(rig.devices())), ["abc"; 4]);

    let counter = class(&rig, "counter").restore(&counters(&rig, &[1, 2])).unwrap();
    let parts = ["taken on 2 devices", "placed on 4 devices", "Reshard"];
    refusal(counter.on(rig.devices()).call("add", (0,)), &parts);
}

#[test]
fn moments_count_every_row_once_on_any_number_of_devices() {
    let rig = Rig::new(5);
    let class = class(&rig, "moments");
    let table = Array2::from_shape_fn((30, 2), |(row, it)| ((row * row + it) as f64).sin() + 1e3);
    let moments = class.create(()).unwrap();
    let rows = rig.put(&table, &rig.devices()[..3]).unwrap();
    moments.call::<Value>("update", (rows,)).wait().unwrap();
    let saved = moments.snapshot().wait().unwrap();
    let on = |count: usize| class.restore(&saved).unwrap().on(&rig.devices()[..count]);
    for counts in [&[30][..], &[20, 10], &[10, 10, 10, 0, 0]] {
        assert_eq!(on(counts.len()).call::<Vec<u64>>("count", ()).wait().unwrap(), counts);
    }

    let seen = concatenate(Axis(0), &[table.slice(s![..10, ..]), table.slice(s![20.., ..])]);
    let seen = seen.unwrap();
    let expected =
        [("mean", seen.mean_axis(Axis(0)).unwrap()), ("variance", seen.var_axis(Axis(0), 0.0))];
    for (method, expected) in expected {
        let found: Vec<Vec<f64>> = on(2).call(method, ()).wait().unwrap();
        for column in 0..2 {
            assert!((found[0][column] - expected[column]).abs() < 1e-9, "{method}: {found:?}");
        }
    }
}

#[test]
fn a_class_rebuilt_in_another_module_with_a_new_field_accepts_the_old_snapshot() {
    let rig = Rig::new(2);
    let rebuilt = rig.guest("walker").class("counter").unwrap();
    let counter = rebuilt.restore(&counters(&rig, &[5, 6])).unwrap().on(rig.devices());
    assert_eq!(counter.call::<Vec<(u32, i32)>>("add", (1,)).wait().unwrap(), [(1, 6), (1, 7)]);
}

#[test]
fn a_state_that_no_longer_fits_fails_as_a_constructor_does() {
    let rig = Rig::new(1);
    let saved = class(&rig, "moments").create(()).unwrap().on(rig.devices()).snapshot().wait();
    let rebuilt = rig.guest("walker").class("moments").unwrap();
    let moments = rebuilt.restore(&saved.unwrap()).unwrap().on(rig.devices());
    let parts = ["in restoring the snapshot", "missing field `weight`"];
    failure(moments.call("weight", ()), GuestError, &parts);
    failure(moments.call("weight", ()), Poisoned, &["missing field"]);
}

#[test]
fn another_class_and_restart_are_refused_at_once() {
    let rig = Rig::new(1);
    let saved = counters(&rig, &[1]);
    error(class(&rig, "moments").restore(&saved), InvalidArgument, &["`counter`, not `moments`"]);
    let restarting = class(&rig, "counter").with_options(Options::new().restart(true));
    error(restarting.restore(&saved), InvalidArgument, &["`restart`", "rewind"]);
}

#[test]
fn with_fresh_every_call_starts_from_the_snapshot() {
    let rig = Rig::new(2);
    let fresh = class(&rig, "counter").with_options(Options::new().fresh(true));
    let counter = fresh.restore(&counters(&rig, &[5, 8])).unwrap().on(rig.devices());
    assert_eq!([add(&counter, 1), add(&counter, 2)], [[6, 9], [7, 10]]);
}

#[test]
fn restoring_runs_under_the_new_objects_limits() {
    let rig = Rig::new(1);
    let class = class(&rig, "stash");
    let large = stash(&class, &rig, &[""]);
    large.call::<Value>("resize", (16 << 20,)).wait().unwrap();
    let small = class.with_options(Options::new().memory_limit_bytes(8 << 20));
    let restored = small.restore(&large.snapshot().wait().unwrap()).unwrap().on(rig.devices());
    failure(restored.call("size", ()), OutOfMemory, &["in restoring the snapshot"]);
}
