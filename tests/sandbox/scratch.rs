//! The option `scratch`.

use alongside::ErrorKind::{GuestError, InvalidArgument};
use alongside::{Object, Options};
use testkit::Rig;

use crate::deed::Deed;
use crate::expect::fails;
use crate::guests::{act, attempt, unruly};

fn scratch() -> Options {
    Options::new().scratch_bytes(64 << 10)
}

fn write(object: &Object, name: &str) -> alongside::Result<String> {
    attempt(object, Deed::WriteFile(format!("/tmp/{name}")))
}

fn has(object: &Object, name: &str) -> bool {
    attempt(object, Deed::ReadFile(format!("/tmp/{name}"))).is_ok()
}

#[test]
fn each_instance_has_its_own_and_a_fork_has_a_copy() {
    let rig = Rig::new(1);
    let [one, other] = [(); 2].map(|()| unruly(&rig, scratch()));
    write(&one, "before").unwrap();
    one.call::<()>("symlink", ("before", "/tmp/link")).wait().unwrap();
    let twin = one.fork().unwrap();
    write(&one, "parents").unwrap();
    write(&twin, "forks").unwrap();
    let found = |object| ["before", "link", "parents", "forks"].map(|name| has(object, name));
    assert_eq!(found(&other), [false; 4]);
    assert_eq!(found(&one), [true, true, true, false]);
    one.close().unwrap();
    assert_eq!(found(&twin), [true, true, false, true]);
}

#[test]
fn a_fresh_objects_next_call_finds_it_empty() {
    let rig = Rig::new(1);
    let object = unruly(&rig, scratch().fresh(true));
    for _ in 0..3 {
        write(&object, "left").unwrap();
        assert!(!has(&object, "left"));
    }
}

#[test]
fn the_quota_holds_in_a_fork_too() {
    let rig = Rig::new(1);
    let object = unruly(&rig, scratch());
    let written = (0..100).take_while(|nth| write(&object, &nth.to_string()).is_ok()).count();
    assert!((8..=16).contains(&written), "{written}");
    for object in [object.fork().unwrap(), object] {
        fails(write(&object, "more"), GuestError, "No space left");
        act(&object, Deed::ReadFile("/tmp/0".into())).unwrap();
    }
}

#[test]
fn no_other_directory_can_be_given_its_path() {
    let rig = Rig::new(1);
    let component = rig.guest("counter").with_options(scratch().read_dir("/tmp/", "."));
    let created = component.class("counter").and_then(|class| class.create((0,)));
    fails(created, InvalidArgument, "`scratch` gives the guest its /tmp");
}
