//! What a dropped object held, and the calls that come before its destructor has ended.

use std::iter::zip;
use std::thread;
use std::time::Duration;

use alongside::ErrorKind::*;
use alongside::{Array, Device, Object, Options};
use testkit::{Rig, eventually};

use crate::deed::Deed;
use crate::expect::fails;
use crate::guests::{MIB, busy, memory_limit, ping, scripted, unruly};

/// A live object whose destructor does `last`.
fn lingering(rig: &Rig, last: Deed) -> Object {
    let object = scripted(rig, Options::new(), &Deed::Nothing, &last);
    assert_eq!(ping(&object).expect("a new object answers"), 1);
    object
}

fn reserve(object: &Object) -> bool {
    object.call("try-reserve", (20 * MIB,)).wait().expect("a refusal is no failure")
}

fn instances(rig: &Rig) -> usize {
    rig.instances().expect("the host answers").len()
}

#[test]
fn a_dropped_objects_place_goes_to_the_next_on_any_device() {
    let rig = Rig::configured(2, |config| config.limits.instances = 1);
    for device in [0, 1].map(Device::new) {
        drop(lingering(&rig, Deed::Nap(100)));
        assert_eq!(ping(&unruly(&rig, Options::new()).on(device)).unwrap(), 1);
    }
}

#[test]
fn objects_that_are_dropped_as_soon_as_they_answer_never_meet_the_limit() {
    let rig = Rig::configured(2, |config| config.limits.instances = 1);
    let class = rig.guest("counter").class("counter").unwrap();
    for nth in 0..500_u32 {
        let counter = class.create((nth,)).unwrap().on(Device::new(nth % 2));
        let total = counter.call::<u32>("add", (1,)).submit().unwrap();
        assert_eq!(total.wait().unwrap(), nth + 1);
    }
}

#[test]
fn calls_that_wait_for_places_together_all_get_one() {
    let rig = Rig::configured(2, |config| config.limits.instances = 2);
    for _ in 0..8 {
        let old = [20, 60].map(|millis| lingering(&rig, Deed::Nap(millis)));
        let new = zip(old, rig.devices()).map(|(old, device)| {
            drop(old);
            let new = unruly(&rig, Options::new()).on(device);
            let answer = new.call::<u32>("ping", ()).submit().unwrap();
            answer.wait_for(Duration::from_millis(5));
            (new, answer)
        });
        // The objects stay until both have answered, or one would get the other's place.
        let (_objects, answers): (Vec<_>, Vec<_>) = new.unzip();
        for answer in answers {
            assert_eq!(answer.wait().unwrap(), 1);
        }
    }
}

#[test]
fn a_dropped_objects_memory_goes_to_a_new_instance_and_to_an_old_one() {
    for old in [false, true] {
        let rig = Rig::configured(1, |config| config.limits.guest_memory_bytes = 32 << 20);
        let (holder, heir) = (lingering(&rig, Deed::Nap(100)), unruly(&rig, Options::new()));
        assert!(reserve(&holder));
        assert!(!old || !reserve(&heir));
        drop(holder);
        assert!(reserve(&heir));
    }
}

#[test]
fn a_dropped_objects_memory_goes_to_all_of_a_calls_devices() {
    let rig = Rig::configured(2, |config| config.limits.guest_memory_bytes = 64 << 20);
    for _ in 0..5 {
        let object = scripted(&rig, memory_limit(24 * MIB), &Deed::Nothing, &Deed::Nap(100));
        let reserved = object.on(rig.devices()).call::<Vec<bool>>("try-reserve", (18 * MIB,));
        assert_eq!(reserved.wait().unwrap(), [true, true]);
    }
}

#[test]
fn a_tensor_waits_for_a_dropped_objects_memory_and_no_timeout_counts_that() {
    let rig = Rig::configured(1, |config| config.limits.guest_memory_bytes = 32 << 20);
    let (holder, heir) = (
        lingering(&rig, Deed::Nap(2500)),
        unruly(&rig, Options::new().timeout(Duration::from_secs(2))),
    );
    assert!(reserve(&holder));
    drop(holder);
    let made = heir.call::<Array>("huge-tensor", (12 * MIB,)).wait().unwrap();
    assert_eq!(made.size(), 12 << 20);
}

#[test]
fn a_destructor_holds_up_no_call_that_its_room_would_not_help() {
    let rig = Rig::configured(1, |config| config.limits.guest_memory_bytes = 32 << 20);
    let (old, small) = (unruly(&rig, Options::new()), unruly(&rig, memory_limit(8 * MIB)));
    drop(lingering(&rig, Deed::Sleep));
    assert_eq!((ping(&old).unwrap(), reserve(&small), instances(&rig)), (1, false, 3));
}

#[test]
fn more_memory_than_the_host_has_is_refused_without_a_wait() {
    let rig = Rig::configured(1, |config| config.limits.guest_memory_bytes = 16 << 20);
    let greedy = unruly(&rig, Options::new());
    drop(lingering(&rig, Deed::Sleep));
    assert_eq!((reserve(&greedy), instances(&rig)), (false, 2));
}

#[test]
fn destructors_that_need_memory_do_not_wait_for_each_other() {
    let rig = Rig::configured(2, |config| config.limits.guest_memory_bytes = 32 << 20);
    let greedy = lingering(&rig, Deed::Allocate).on(rig.devices());
    assert_eq!(greedy.call::<Vec<u32>>("ping", ()).wait().unwrap(), [2, 1]);
    fails(greedy.close(), OutOfMemory, "all guests' memory");
}

#[test]
fn a_call_that_waits_for_a_place_can_be_cancelled_and_poisons_nothing() {
    let rig = Rig::configured(1, |config| config.limits.instances = 1);
    drop(lingering(&rig, Deed::Sleep));
    let next = unruly(&rig, Options::new());
    let waiting = next.call::<u32>("ping", ()).submit().unwrap();
    assert!(!waiting.wait_for(Duration::from_millis(50)));
    waiting.cancel();
    fails(waiting.wait(), Cancelled, "cancelled");
    assert_eq!(ping(&next).unwrap(), 1);
}

#[test]
fn a_guest_that_waits_for_memory_can_be_cancelled() {
    let rig = Rig::configured(1, |config| config.limits.guest_memory_bytes = 32 << 20);
    let (holder, heir) = (lingering(&rig, Deed::Sleep), lingering(&rig, Deed::Nothing));
    assert!(reserve(&holder));
    drop(holder);
    let waiting = heir.call::<bool>("try-reserve", (20 * MIB,)).submit().unwrap();
    assert!(!waiting.wait_for(Duration::from_millis(200)));
    waiting.cancel();
    fails(waiting.wait(), Cancelled, "cancelled");
    drop(heir);
    rig.assert_empties();
}

#[test]
fn no_call_waits_for_an_object_that_is_closing_behind_a_call_of_its_own() {
    let rig = Rig::configured(1, |config| config.limits.instances = 1);
    let (closing, endless) = busy(&rig, "sleep", "a");
    thread::scope(|scope| {
        scope.spawn(|| closing.close());
        eventually("it was closed", || closing.is_closed());
        let refused = ping(&unruly(&rig, Options::new()));
        endless.cancel();
        fails(refused, Limit, "limit of 1 live instances");
    });
}
