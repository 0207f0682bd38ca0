//! What a guest has by default, and that its trouble stays its own.

use std::time::{Duration, UNIX_EPOCH};

use alongside::ErrorKind::*;
use alongside::{Options, Value};
use testkit::Rig;

use crate::deed::Deed;
use crate::expect::fails;
use crate::guests::{FIRST, FOREVER, act, attempt, busy, ping, probe, unruly};

#[test]
fn a_failure_touches_one_instance_of_one_object() {
    let rig = Rig::new(3);
    let [object, other] = ["a", "b"].map(|label| probe(&rig, Options::new(), label));
    let (object, other) = (object.on(rig.devices()), other.on(rig.devices()));
    other.call::<Value>("push", (0,)).wait().unwrap();
    fails(object.call::<Value>("panic-on", ([1],)).wait(), Trap, "on device 1");

    let pushed = object.call::<Value>("push", (0,)).submit().unwrap().per_device::<u64>();
    let pushed: Vec<_> = pushed.into_iter().map(|it| it.map_err(|error| error.kind())).collect();
    assert_eq!(pushed, [Ok(1), Err(Poisoned), Ok(1)]);
    assert_eq!(other.call::<Vec<u64>>("push", (0,)).wait().unwrap(), [2, 2, 2]);
    object.close().unwrap();
    assert_eq!(rig.printed("destruct a"), [0, 2]);
}

#[test]
fn a_neighbour_answers_while_others_on_its_device_spin_and_sleep() {
    let rig = Rig::new(1);
    let hogs =
        [("spin", "a"), ("spin", "b"), ("sleep", "c")].map(|(it, label)| busy(&rig, it, label));
    let neighbour = unruly(&rig, Options::new());
    for expected in 1..=20 {
        // A submitted call waits for the device's worker, where a blocking one may not need it.
        let pending = neighbour.on(FIRST).call::<u32>("ping", ()).submit().unwrap();
        assert_eq!(pending.wait().unwrap(), expected);
    }
    for (_, pending) in hogs {
        assert!(!pending.is_done());
        pending.cancel();
    }
}

#[test]
fn a_method_that_has_always_been_brief_holds_up_nothing_when_it_is_long() {
    let rig = Rig::new(2);
    for method in ["spin", "sleep"] {
        let object = probe(&rig, Options::new(), method).on(rig.devices());
        for _ in 0..20 {
            object.call::<Value>(method, (0,)).wait().unwrap();
        }
        let long = object.call::<Value>(method, (FOREVER,)).submit().unwrap();
        assert_eq!(ping(&unruly(&rig, Options::new())).unwrap(), 1);
        long.cancel();
        assert_eq!(long.wait().unwrap_err().kind(), Cancelled);
    }
}

#[test]
fn a_guest_has_clocks_and_random_numbers() {
    let rig = Rig::new(1);
    let ask = || unruly(&rig, Options::new()).call::<(u64, u64)>("clock-and-random", ()).wait();
    let before = UNIX_EPOCH.elapsed().unwrap();
    let [(now, one), (_, other)] = [ask().unwrap(), ask().unwrap()];
    assert!((before..=UNIX_EPOCH.elapsed().unwrap()).contains(&Duration::from_nanos(now)));
    assert_ne!(one, other);
}

#[test]
fn random_bytes_come_in_any_number_up_to_16_mib() {
    let rig = Rig::new(1);
    for deed in [Deed::Random, Deed::InsecureRandom] {
        let object = unruly(&rig, Options::new());
        for (bytes, answer) in [(0, "0 0"), (1, "1 1"), (200_001, "200001 256")] {
            assert_eq!(act(&object, deed(bytes)).unwrap(), answer);
        }
        fails(act(&object, deed((16 << 20) + 1)), Trap, "and the limit is 16.0 MiB");
    }
}

#[test]
fn a_guest_sees_only_the_variables_that_it_was_given() {
    let rig = Rig::new(1);
    let given = unruly(&rig, Options::new().env("GREETING", "grüß dich"));
    assert_eq!(act(&given, Deed::ReadEnv("GREETING")).unwrap(), "grüß dich");
    assert!(std::env::var_os("PATH").is_some());
    fails(attempt(&given, Deed::ReadEnv("PATH")), GuestError, "not found");
    let other = unruly(&rig, Options::new());
    fails(attempt(&other, Deed::ReadEnv("GREETING")), GuestError, "not found");
}

#[test]
fn standard_input_is_empty() {
    let rig = Rig::new(1);
    let object = unruly(&rig, Options::new());
    assert_eq!(act(&object, Deed::ReadStdin).unwrap(), "");
    assert_eq!(ping(&object).unwrap(), 1);
}

#[test]
fn impossible_options_are_refused_at_creation() {
    let class = Rig::new(1).guest("probe").class("probe").unwrap();
    for (options, text) in [
        (Options::new().timeout(Duration::ZERO), "above 0"),
        (Options::new().memory_limit_bytes(0), "above 0"),
        (Options::new().memory_limit_bytes((4 << 30) + 1), "at most 4 GiB"),
        (Options::new().env("A=B", "c"), "environment variable"),
        (Options::new().read_dir("", "anywhere"), "directory's path"),
    ] {
        fails(class.with_options(options).create(("a",)), InvalidArgument, text);
    }
}
