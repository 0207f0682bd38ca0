//! Components built with plain wit-bindgen.

use alongside::ErrorKind::{GuestError, InvalidArgument};
use alongside::{Array, partition};
use serde::{Deserialize, Serialize};
use testkit::{Rig, eventually};

use crate::expect::{error, failure, refusal};
use crate::samples::{D0, floats, on_square, ramp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Everything {
    flag: bool,
    letter: char,
    unsigned: (u8, u16, u32, u64),
    signed: (i8, i16, i32, i64),
    floats: (f32, f64),
    text: String,
    bytes: Vec<u8>,
    grid: Vec<Vec<i32>>,
    maybe: Option<Option<u32>>,
    outcome: Result<u32, String>,
    only_ok: Result<u32, ()>,
    only_err: Result<(), String>,
    bare: Result<(), ()>,
    permissions: Vec<String>,
    color: Color,
    figures: Vec<Figure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Color {
    Red,
    DarkBlue,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Figure {
    Empty,
    Circle(f64),
    Line(Point, Point),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Point {
    x: i32,
    y: i32,
}

#[test]
fn every_wit_value_type_passes_through_a_component_that_knows_nothing_of_this_project() {
    let line = Figure::Line(Point { x: 1, y: -2 }, Point { x: 3, y: 4 });
    let full = Everything {
        flag: true,
        letter: '🦀',
        unsigned: (u8::MAX, u16::MAX, u32::MAX, u64::MAX),
        signed: (i8::MIN, i16::MIN, i32::MIN, i64::MIN),
        floats: (f32::MIN_POSITIVE, f64::NEG_INFINITY),
        text: "größe\0".into(),
        bytes: vec![0, 128, 255],
        grid: vec![vec![1, 2, -3], vec![], vec![200]],
        maybe: Some(Some(0)),
        outcome: Ok(7),
        only_ok: Ok(8),
        only_err: Ok(()),
        bare: Ok(()),
        permissions: vec!["read".into(), "execute".into()],
        color: Color::DarkBlue,
        figures: vec![Figure::Empty, Figure::Circle(0.1), line],
    };
    let opposite = Everything {
        maybe: Some(None),
        outcome: Err("no".into()),
        only_ok: Err(()),
        only_err: Err("never".into()),
        bare: Err(()),
        color: Color::Red,
        ..full.clone()
    };
    let empty = Everything {
        text: String::new(),
        bytes: vec![],
        grid: vec![],
        maybe: None,
        permissions: vec![],
        figures: vec![],
        ..full.clone()
    };
    let rig = Rig::new(1);
    let echo = rig.guest("plain").function("echo").unwrap().on(D0);
    for value in [&full, &opposite, &empty] {
        assert_eq!(&echo.call::<Everything>((value,)).wait().unwrap(), value);
    }
    let misspelt = Everything { permissions: vec!["wirte".into()], ..full };
    refusal(echo.call((misspelt,)), &["`value.permissions`", "did you mean `write`?"]);
}

#[test]
fn a_name_that_two_interfaces_export_must_be_qualified() {
    let rig = Rig::new(1);
    let plain = rig.guest("plain");
    error(plain.class("tally"), InvalidArgument, &["left@1.2.3#tally", "right@1.2.3#tally"]);
    error(plain.function("side"), InvalidArgument, &["left@1.2.3#side", "right@1.2.3#side"]);
    for (interface, side, total) in [
        ("left", "left", 13),
        ("example:plain/right", "right", 7),
        ("example:plain/left@1.2.3", "left", 13),
    ] {
        let tally = plain.class(&format!("{interface}#tally")).unwrap().create((10,)).unwrap();
        assert_eq!(tally.on(D0).call::<i32>("apply", (3,)).wait().unwrap(), total);
        let function = plain.function(&format!("{interface}#side")).unwrap();
        assert_eq!(function.on(D0).call::<String>(()).wait().unwrap(), side);
    }
    let greet = plain.function("greet").unwrap().on(D0);
    assert_eq!(greet.call::<String>(("you",)).wait().unwrap(), "Hello, you!");
}

#[test]
fn a_static_method_needs_no_object() {
    let rig = Rig::new(1);
    let plain = rig.guest("plain");
    let account = plain.class("Account").unwrap();
    for currency in [
        account.function("currency"),
        plain.function("account.currency"),
        plain.function("example:plain/bank@1.2.3#account.currency"),
        account.create((1,)).unwrap().method("currency"),
    ] {
        assert_eq!(currency.unwrap().on(D0).call::<String>(()).wait().unwrap(), "EUR");
    }
    error(account.function("balance"), InvalidArgument, &["not a static method"]);
    error(plain.function("currency"), InvalidArgument, &["did you mean `account.currency`?"]);
}

#[test]
fn what_cannot_be_called_says_why_and_leaves_the_rest_usable() {
    let rig = Rig::new(1);
    let plain = rig.guest("plain");
    error(plain.class("receipt").unwrap().create(()), InvalidArgument, &["no constructor"]);
    let class = plain.class("account").unwrap();
    let account = class.create((50,)).unwrap().on(D0);
    refusal(account.call("withdraw", (1,)), &["account.withdraw", "receipt", "resource"]);
    refusal(account.call("refund", (1,)), &["account.refund", "receipt", "resource"]);
    assert_eq!(account.call::<u32>("balance", ()).wait().unwrap(), 50);
    let rich = class.create((1001,)).unwrap().on(D0);
    failure(rich.call("balance", ()), GuestError, &["1001 is too much"]);
}

#[test]
fn borrowed_tensors_and_shardings_leave_nothing_behind() {
    let rig = Rig::new(4);
    let guest = rig.guest("handwritten");
    let (double, shard_of) =
        (guest.function("double").unwrap(), guest.function("shard-of").unwrap());
    let sharding = on_square(partition!["y"]);
    let round = || {
        let x = rig.put(ramp(&[4]), &sharding).unwrap();
        let doubled: Array = double.call((x,)).wait().unwrap();
        assert_eq!((doubled.sharding(), floats(&doubled)), (&sharding, vec![0.0, 2.0, 4.0, 6.0]));
        let seen: Vec<(Option<u32>, u32)> =
            shard_of.on(&sharding).call((&sharding,)).wait().unwrap();
        assert_eq!(seen, [0, 1, 0, 1].map(|number| (Some(number), 2)));
    };
    let settled = || {
        eventually("no array was left", || rig.usage().unwrap().array_memory_bytes == 0);
        rig.usage().unwrap()
    };
    round();
    let after_one = settled();
    (0..100).for_each(|_| round());
    assert_eq!(settled(), after_one);
}
