//! The instances that serve a component's free functions.

use std::time::Duration;

use alongside::ErrorKind::Trap;
use alongside::{Component, Device, Options};
use testkit::Rig;

use crate::expect::failure;
use crate::samples::{D0, D1};

/// How many times the instance has been asked this.
fn bump(guest: &Component, device: Device) -> u64 {
    guest.function("bump").unwrap().on(device).call(()).wait().unwrap()
}

#[test]
fn functions_with_equal_options_share_one_instance_on_each_device() {
    let rig = Rig::new(2);
    let guest = rig.guest("probe");
    assert_eq!([bump(&guest, D0), bump(&rig.guest("probe"), D0), bump(&guest, D1)], [1, 2, 1]);
    guest.function("probe.version").unwrap().on(D0).call::<u32>(()).wait().unwrap();
    assert_eq!(rig.instances().unwrap().len(), 2);

    let with = |value| guest.with_options(Options::new().env("KEY", value));
    assert_eq!([bump(&with("a"), D0), bump(&with("a"), D0), bump(&with("b"), D0)], [1, 2, 1]);
}

#[test]
fn the_shared_instance_is_replaced_after_a_failure_on_its_device_alone() {
    let rig = Rig::new(2);
    let guest = rig.guest("probe");
    assert_eq!([bump(&guest, D0), bump(&guest, D1)], [1, 1]);
    failure(guest.function("crash").unwrap().on(D0).call(()), Trap, &["asked to crash"]);
    assert_eq!([bump(&guest, D0), bump(&guest, D1)], [1, 2]);
}

#[test]
fn the_shared_instance_goes_with_the_last_handle_to_its_component() {
    let rig = Rig::new(1);
    assert_eq!(bump(&rig.guest("probe"), D0), 1);
    rig.assert_empties();
    assert_eq!(bump(&rig.guest("probe"), D0), 1);
}

#[test]
fn a_fresh_function_leaves_nothing_behind_whatever_its_options_were() {
    let rig = Rig::new(1);
    let guest = rig.guest("probe");
    for nth in 0..50 {
        let options = Options::new().fresh(true).timeout(Duration::from_secs(600 - nth));
        assert_eq!(bump(&guest.with_options(options), D0), 1);
    }
    testkit::eventually("their entries went", || {
        let usage = rig.usage().unwrap();
        (usage.objects, usage.store_entries) == (0, 0)
    });
}

#[test]
fn fresh_functions_with_equal_options_keep_one_order() {
    let rig = Rig::new(1);
    let guest = rig.guest("probe").with_options(Options::new().fresh(true));
    let held = [(); 3].map(|()| guest.function("bump").unwrap().on(D0));
    assert_eq!(held.each_ref().map(|bump| bump.call::<u64>(()).wait().unwrap()), [1; 3]);
    assert_eq!(rig.usage().unwrap().objects, 1);
}
