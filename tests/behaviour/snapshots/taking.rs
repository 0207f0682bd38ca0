//! What a snapshot covers, and when it fails.

use std::time::Duration;

use alongside::ErrorKind::{
    Deleted, GuestError, InvalidArgument, InvalidComponent, Limit, Poisoned, Timeout, Trap,
};
use alongside::{Options, Value, per_device};
use testkit::Rig;

use super::{add, class, contents, stash};
use crate::expect::{error, failure, refusal};

#[test]
fn a_snapshot_takes_one_place_in_the_objects_order() {
    let rig = Rig::new(3);
    let class = class(&rig, "counter");
    let counter = class.create((0,)).unwrap().on(rig.devices());
    let step = |_| {
        counter.call::<Value>("add", (1,)).submit().unwrap();
        counter.snapshot().submit().unwrap()
    };
    let pending: Vec<_> = (0..20).map(step).collect();
    for (total, pending) in (1..).zip(pending) {
        let restored = class.restore(&pending.wait().unwrap()).unwrap();
        assert_eq!(add(&restored.on(rig.devices()), 0), [total; 3]);
    }
    drop((counter, class));
    rig.assert_empties();
}

#[test]
fn a_snapshot_follows_its_view_or_else_the_first_placement_and_constructs_what_is_missing() {
    let rig = Rig::new(2);
    let class = class(&rig, "counter");
    let counter = class.create((per_device([10, 20]),)).unwrap();
    error(counter.snapshot().wait(), InvalidArgument, &["no devices to snapshot", ".on("]);
    _ = counter.on(rig.pick(&[1, 0]));
    for (view, totals) in [(counter.clone(), [10, 20]), (counter.on(rig.devices()), [20, 10])] {
        let saved = view.snapshot().wait().unwrap();
        assert_eq!((saved.class(), saved.device_count()), ("counter", 2));
        assert_eq!(add(&class.restore(&saved).unwrap().on(rig.devices()), 0), totals);
    }
}

#[test]
fn no_state_is_left_out_in_silence() {
    let rig = Rig::new(3);
    let class = class(&rig, "counter");
    let counter = class.create((0,)).unwrap();
    let first = counter.on(rig.devices()[0]);
    assert_eq!(first.snapshot().wait().unwrap().device_count(), 1);
    add(&counter.on(rig.devices()), 1);
    for view in [&first, &counter] {
        error(view.snapshot().wait(), InvalidArgument, &["leave out", "devices [1, 2]"]);
    }

    let saved = counter.on(rig.devices()).snapshot().wait().unwrap();
    let unreached = class.restore(&saved).unwrap().on(rig.devices());
    error(unreached.on(rig.pick(&[0, 1])).snapshot().wait(), InvalidArgument, &["devices [2]"]);
    assert_eq!(unreached.snapshot().wait().unwrap(), saved);
}

#[test]
fn one_poisoned_instance_fails_the_whole_snapshot_even_with_restart() {
    let rig = Rig::new(2);
    for restart in [false, true] {
        let class = class(&rig, "counter").with_options(Options::new().restart(restart));
        let counter = class.create((per_device([0, i32::MAX]),)).unwrap().on(rig.devices());
        failure(counter.call("add", (1,)), Trap, &[]);
        error(counter.snapshot().wait(), Poisoned, &["on device 1", "overflowed"]);
    }
}

#[test]
fn saving_runs_under_the_objects_limits_and_a_refusal_leaves_it_sound() {
    let rig = Rig::new(2);
    let class = class(&rig, "stash");
    let refusing = stash(&class, &rig, &["a", "refuse"]);
    error(refusing.snapshot().wait(), GuestError, &["on device 1: not now"]);
    assert_eq!(contents(&refusing), ["a", "refuse"]);

    let hasty = class.with_options(Options::new().timeout(Duration::from_millis(300)));
    error(stash(&hasty, &rig, &["spin"]).snapshot().wait(), Timeout, &["alongside-save"]);
}

#[test]
fn a_state_may_be_larger_than_a_message() {
    const SIZE: u32 = 300 << 20;
    let rig = Rig::configured(1, |config| config.limits.array_memory_bytes = 1 << 30);
    let class = class(&rig, "stash");
    let large = stash(&class, &rig, &[""]);
    large.call::<Value>("resize", (SIZE,)).wait().unwrap();
    let saved = large.snapshot().wait().unwrap();
    large.close().unwrap();
    let restored = class.restore(&saved).unwrap().on(rig.devices());
    assert_eq!(restored.call::<Vec<u32>>("size", ()).wait().unwrap(), [SIZE]);
}

#[test]
fn a_state_larger_than_the_hosts_array_memory_is_refused_and_harms_nothing() {
    let rig = Rig::configured(1, |config| config.limits.array_memory_bytes = 1 << 20);
    let stash = stash(&class(&rig, "stash"), &rig, &[""]);
    let snapshot_of = |size: u32| {
        stash.call::<Value>("resize", (size,)).wait().unwrap();
        stash.snapshot().wait()
    };
    for size in [(1 << 20) + 1, 40 << 20] {
        error(snapshot_of(size), Limit, &["the saved state", "1.0 MiB"]);
    }
    assert_eq!(snapshot_of(1 << 20).unwrap().device_count(), 1);
}

#[test]
fn objects_with_nothing_to_save_say_why() {
    let rig = Rig::new(1);
    let probe = class(&rig, "probe").create(("a",)).unwrap().on(rig.devices());
    error(probe.snapshot().wait(), InvalidArgument, &["`probe` cannot be", "Serialize"]);

    let class = class(&rig, "counter");
    let fresh = class.with_options(Options::new().fresh(true)).create((0,)).unwrap();
    error(fresh.on(rig.devices()).snapshot().wait(), InvalidArgument, &["`fresh`"]);

    let closed = class.create((0,)).unwrap().on(rig.devices());
    closed.close().unwrap();
    error(closed.snapshot().wait(), Deleted, &[]);
}

#[test]
fn the_exports_for_snapshots_are_not_methods() {
    let rig = Rig::new(1);
    let class = class(&rig, "stash");
    let signature = class.signature();
    let names: Vec<_> = signature.methods.iter().map(|it| &it.name).collect();
    assert_eq!(names, ["contents", "size", "resize"]);
    assert!(signature.can_snapshot() && signature.can_reshard());
    refusal(stash(&class, &rig, &[""]).call("alongside-save", ()), &["alongside-save"]);
}

#[test]
fn an_export_with_a_reserved_name_and_another_type_is_refused_with_the_right_one() {
    let component = wat::parse_str(
        r#"(component
            (core module $m (func (export "f") (result i32) i32.const 0))
            (core instance $i (instantiate $m))
            (type $hidden (resource (rep i32)))
            (export $pool "pool" (type $hidden))
            (func (export "[static]pool.alongside-restore") (result u32)
                (canon lift (core func $i "f"))))"#,
    );
    let expected = "static func(state: list<u8>) -> result<pool, string>";
    let loaded = Rig::new(1).load_bytes(component.unwrap());
    error(loaded, InvalidComponent, &["alongside-restore() -> u32", expected]);
}
