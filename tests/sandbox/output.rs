//! What guests print.

use alongside::{Options, Stream, Value};
use testkit::Rig;

use crate::deed::Deed;
use crate::guests::{MIB, act, ping, probe, scripted, unruly};

#[test]
fn output_arrives_a_line_at_a_time_marked_with_its_device_and_object() {
    let rig = Rig::new(2);
    let object = probe(&rig, Options::new(), "a").on(rig.devices());
    object.call::<Value>("say", ("one\ntwo",)).wait().unwrap();
    assert_eq!([rig.printed("one"), rig.printed("two")], [[0, 1]; 2]);
    assert!(rig.output().iter().all(|it| (it.uid, it.stream) == (object.uid(), Stream::Stdout)));
}

#[test]
fn control_characters_are_escaped_and_long_lines_are_cut() {
    let rig = Rig::new(1);
    let object = probe(&rig, Options::new(), "a");
    for (said, shown) in [
        ("\x1b[2J\rgone\u{202e}é".to_owned(), r"\u{1b}[2J\rgone\u{202e}é".to_owned()),
        ("x".repeat(100_000), "x".repeat(4096) + "…"),
    ] {
        object.call::<()>("say", (said,)).wait().unwrap();
        assert_eq!(rig.output().pop().unwrap().text, shown);
    }
}

#[test]
fn a_flood_from_a_constructor_a_method_or_a_destructor_is_cut_short_and_fails_nothing() {
    let rig = Rig::new(1);
    let flood = Deed::Flood((8 * MIB).into());
    let neighbour = unruly(&rig, Options::new());
    for (nth, pings) in (0..3).zip(1..) {
        let mut deeds = [Deed::Nothing, Deed::Nothing, Deed::Nothing];
        deeds[nth] = flood.clone();
        let [first, middle, last] = deeds;
        let object = scripted(&rig, Options::new(), &first, &last);
        act(&object, middle).unwrap();
        object.close().unwrap();

        let mut lines = rig.output();
        lines.retain(|line| line.uid == object.uid());
        assert!(lines.iter().map(|line| line.text.len()).sum::<usize>() < 2 << 20);
        assert!(lines.last().unwrap().text.ends_with("lines dropped: too much output]"));
        assert_eq!(ping(&neighbour).unwrap(), pings);
    }
}
