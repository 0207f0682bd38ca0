//! A class's saved state: that it is exact, and that it is MessagePack.

#![cfg(feature = "serde")]
#![allow(clippy::unwrap_used, reason = "a failure here is the test's")]

use std::collections::BTreeMap;
use std::fmt::Debug;

use alongside_guest::__private::{restore, save};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

fn comes_back<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T) {
    assert_eq!(restore(save(&value).unwrap()), Ok(value));
}

fn is_standard<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T) {
    assert_eq!(save(&value).unwrap()[1..], rmp_serde::to_vec_named(&value).unwrap());
    comes_back(value);
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Unit;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Memo(Option<Option<u8>>);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Empty,
    Inside(Box<Shape>),
    Pair(char, bool),
    Named { memo: Memo, unit: Option<Unit> },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Flat {
    #[serde(flatten)]
    memos: BTreeMap<String, Memo>,
}

#[test]
fn an_option_that_holds_nothing_is_not_taken_for_none() {
    comes_back([None, Some(()), None]);
    comes_back([None, Some(None), Some(Some(None)), Some(Some(Some(())))]);
    comes_back([None, Some(Memo(None)), Some(Memo(Some(None))), Some(Memo(Some(Some(0))))]);
    comes_back(BTreeMap::from([(None, 1), (Some(()), 2)]));
    comes_back(Flat { memos: [("a".into(), Memo(Some(None))), ("b".into(), Memo(None))].into() });
    assert_eq!(save(&Some(Some(()))).unwrap(), [1, 0xd4, 1, 2]);
}

#[test]
fn a_rebuilt_class_may_drop_a_field_of_any_kind() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Rebuilt {
        b: Memo,
    }
    let old = BTreeMap::from([("a", Some(Some(()))), ("b", Some(None))]);
    assert_eq!(restore(save(&old).unwrap()), Ok(Rebuilt { b: Memo(Some(None)) }));
}

#[test]
fn all_else_is_written_as_another_encoder_of_message_pack_writes_it() {
    for power in 0..64 {
        let (edge, negative) = (1_u64 << power, -1_i64 << power);
        is_standard((edge, edge - 1, negative, negative.wrapping_sub(1), negative + 1));
    }
    is_standard((u64::MAX, u128::MAX, i128::MIN, 0.1_f32, 0.1_f64, ()));
    for length in [0, 15, 16, 31, 32, 255, 256, 65_535, 65_536] {
        let memos = (0..length).map(|it| (it.to_string(), Memo(None))).collect();
        let bytes = std::ffi::CString::new("a".repeat(length)).unwrap();
        is_standard(("a".repeat(length), bytes, vec![1_u8; length], Flat { memos }));
    }
    let named = Shape::Named { memo: Memo(Some(Some(1))), unit: Some(Unit) };
    is_standard([Shape::Empty, Shape::Inside(named.into()), Shape::Pair('é', true)]);
    is_standard(std::net::Ipv4Addr::LOCALHOST);
}

#[test]
fn floats_keep_every_bit() {
    let saved = save(&(f32::from_bits(0xffa0_0001), -0.0_f64)).unwrap();
    let (nan, zero): (f32, f64) = restore(saved).unwrap();
    assert_eq!((nan.to_bits(), zero.to_bits()), (0xffa0_0001, 1 << 63));
}

#[test]
fn a_state_too_deep_to_restore_is_refused_when_it_is_saved() {
    let chain = |depth| (0..depth).fold(Shape::Empty, |it, _| Shape::Inside(it.into()));
    comes_back(chain(512));
    assert!(save(&chain(513)).unwrap_err().contains("nested more than 512 deep"));
}

#[test]
fn a_state_that_does_not_fit_is_never_read_in_part() {
    let saved = save(&(300, "text", -300)).unwrap();
    let read = restore::<(u16, String, i16)>;
    assert!((0..saved.len()).all(|at| read(saved[..at].to_vec()).is_err()));
    assert!(read([&saved[..], &[0]].concat()).unwrap_err().contains("left over"));
    assert!(restore::<(u16, String)>(saved).unwrap_err().contains("3 items were saved, not 2"));
    assert!(restore::<u128>(save(&-1).unwrap()).is_err());
}
