//! A `fresh` object's instance is used again, and nothing can tell.

use alongside::ErrorKind::Trap;
use alongside::{Object, Options};
use testkit::Rig;

use crate::expect::fails;
use crate::guests::{FIRST, machine, ping, tiny, unruly};

fn fresh() -> Options {
    Options::new().fresh(true)
}

#[test]
fn a_guest_that_writes_all_that_it_can_reach_finds_none_of_it() {
    const GROW: u32 = 3;
    const TRAP: u32 = 5;
    let rig = Rig::new(1);
    let spoil = |object: &Object, last: u32| object.call::<u64>("spoil", (last,)).wait();
    let lasting = machine(&rig, Options::new());
    let untouched = spoil(&lasting, 0).unwrap();
    assert_ne!(spoil(&lasting, 0).unwrap(), untouched);

    let object = machine(&rig, fresh());
    for last in [0, 0, 4, GROW, 0, 0, TRAP, 0, GROW, GROW, 2, 0] {
        match last {
            TRAP => _ = fails(spoil(&object, last), Trap, "unreachable"),
            _ => assert_eq!(spoil(&object, last).unwrap(), untouched),
        }
    }
}

#[test]
fn state_that_the_host_cannot_put_back_gets_a_new_instance() {
    let rig = Rig::new(1);
    let null = "(ref.is_null (table.get (i32.const 0)))";
    for (items, body, expected) in [
        ("(table 1 funcref)", "(table.grow (ref.null func) (i32.const 1))".into(), 1),
        (
            "(table 1 funcref) (func $f) (elem declare func $f)",
            format!("{null} (table.set (i32.const 0) (ref.func $f))"),
            1,
        ),
        (
            "(memory 1) (memory $other 1)",
            "(i32.load $other (i32.const 0)) (i32.store $other (i32.const 0) (i32.const 1))".into(),
            0,
        ),
        (
            "(memory 1) (data \"x\")",
            "(memory.init 0 (i32.const 0) (i32.const 0) (i32.const 1)) (data.drop 0) (i32.const 0)"
                .into(),
            0,
        ),
    ] {
        let component = rig.load_bytes(tiny(items, &body)).unwrap().with_options(fresh());
        let run = component.function("run").unwrap().on(FIRST);
        assert_eq!([(); 3].map(|()| run.call::<i32>(()).wait().unwrap()), [expected; 3], "{body}");
    }
}

#[test]
fn what_is_kept_between_calls_takes_no_place_from_an_instance() {
    let rig = Rig::configured(1, |config| config.limits.instances = 2);
    let objects = [(); 5].map(|()| unruly(&rig, fresh()));
    for object in objects.iter().cycle().take(15) {
        assert_eq!(ping(object).unwrap(), 1);
    }
    assert_eq!(rig.instances().unwrap(), []);
    let lasting = [(); 2].map(|()| unruly(&rig, Options::new()));
    assert_eq!(lasting.each_ref().map(|object| ping(object).unwrap()), [1, 1]);
}
