//! How the devices' results become one.

use alongside::ErrorKind::{GuestError, InvalidResult};
use alongside::{Array, Sharding, per_device};
use serde::Deserialize;
use testkit::Rig;

use crate::expect::{error, failure};
use crate::samples::{D0, D1, D2, NOWHERE, floats, function, probe, ramp};

#[test]
fn a_plain_result_is_a_list_in_device_order_or_bare_for_a_single_device() {
    let rig = Rig::new(3);
    let check = probe(&rig, "a").method("check").unwrap();
    assert_eq!(check.on([D2, D0, D1]).call::<Vec<u32>>((NOWHERE,)).wait().unwrap(), [2, 0, 1]);
    assert_eq!(check.on([D2]).call::<Vec<u32>>((NOWHERE,)).wait().unwrap(), [2]);
    assert_eq!(check.on(D2).call::<u32>((NOWHERE,)).wait().unwrap(), 2);
}

#[test]
fn asking_for_the_wrong_form_says_which_is_right() {
    let rig = Rig::new(2);
    let check = probe(&rig, "a").method("check").unwrap();
    let (listed, bare) = (check.on([D0, D1]), check.on(D0));
    error(listed.call::<u32>((NOWHERE,)).wait(), InvalidResult, &["`u32`", "list of devices"]);
    error(bare.call::<Vec<u32>>((NOWHERE,)).wait(), InvalidResult, &["`Vec<u32>`", "bare value"]);
    let unlike = function(&rig, "unlike").on(D0).call::<Vec<f32>>((ramp(&[2]),));
    error(unlike.wait(), InvalidResult, &["float32[2]", "`Array`"]);
}

#[test]
fn a_record_with_a_tensor_is_merged_field_by_field() {
    #[derive(Deserialize)]
    struct Summary<Rows> {
        rows: Rows,
        copy: Array,
    }
    let rig = Rig::new(2);
    let (summarize, whole) = (function(&rig, "summarize"), ramp(&[3, 2]));
    let x = rig.put(&whole, rig.devices()).unwrap();
    let spread: Summary<Vec<u64>> = summarize.call((x,)).wait().unwrap();
    assert_eq!((spread.rows, spread.copy.read().unwrap()), (vec![2, 1], whole.clone()));
    let alone: Summary<u64> = summarize.on(D1).call((&whole,)).wait().unwrap();
    assert_eq!((alone.rows, alone.copy.sharding()), (3, &Sharding::single(D1)));
}

#[test]
fn lists_and_options_of_tensors_become_those_of_arrays() {
    let rig = Rig::new(2);
    let x = rig.put(ramp(&[3]), rig.devices()).unwrap();
    for times in [0, 3] {
        let copies: Vec<Array> = function(&rig, "repeat").call((&x, times)).wait().unwrap();
        assert_eq!(copies.iter().map(floats).collect::<Vec<_>>(), vec![floats(&x); times]);
    }
    for keep in [false, true] {
        let kept: Option<Array> = function(&rig, "maybe").call((&x, keep)).wait().unwrap();
        assert_eq!(kept.as_ref().map(floats), keep.then(|| floats(&x)));
    }
}

#[test]
fn cases_and_lengths_around_tensors_must_agree() {
    let rig = Rig::new(2);
    let x = rig.put(ramp(&[2]), rig.devices()).unwrap();
    let lengths = function(&rig, "repeat").call((&x, per_device([1, 2])));
    failure(lengths, InvalidResult, &["1 item on device 0", "2 items on device 1", "per_device()"]);
    let cases = function(&rig, "maybe").call((&x, per_device([true, false])));
    failure(cases, InvalidResult, &["`some` on device 0", "`none` on device 1"]);
}

#[test]
fn shards_that_cannot_form_one_array_are_each_described() {
    let rig = Rig::new(2);
    let fill = function(&rig, "fill-int").on(rig.devices());
    let widths = fill.call((per_device([[1, 2], [1, 3]]), true));
    failure(widths, InvalidResult, &["float32[1, 2] on device 0", "float32[1, 3] on device 1"]);
    let ranks = fill.call((per_device([vec![], vec![1]]), true));
    failure(ranks, InvalidResult, &["float32[] on device 0", "float32[1] on device 1"]);
    let dtypes = fill.call(([1], per_device([true, false])));
    failure(dtypes, InvalidResult, &["float32[1] on device 0", "int32[1] on device 1"]);
}

#[test]
fn per_device_gives_each_devices_own_result_where_they_cannot_form_one() {
    let rig = Rig::new(2);
    let fill = function(&rig, "fill").on([D1, D0]);
    let pending = fill.call::<Array>((per_device([[1, 2], [1, 3]]), 7.0)).submit().unwrap();
    let own: Vec<Array> = pending.per_device().into_iter().map(Result::unwrap).collect();
    error(pending.wait(), InvalidResult, &[]);
    for (array, (device, width)) in own.iter().zip([(D1, 2), (D0, 3)]) {
        assert_eq!(
            (array.sharding(), floats(array)),
            (&Sharding::single(device), vec![7.0; width])
        );
    }
    let doubled = function(&rig, "scale").call((&own[1], 2.0)).wait().unwrap();
    assert_eq!(floats(&doubled), [14.0; 3]);
}

#[test]
fn per_device_gives_each_devices_own_error() {
    let rig = Rig::new(3);
    let object = probe(&rig, "a").on(rig.devices());
    let pending = object.call::<Vec<u32>>("check", ([0, 2],)).submit().unwrap();
    let own = pending.per_device::<u32>().into_iter();
    let own: Vec<_> = own.map(|it| it.map_err(|error| (error.kind(), error.device()))).collect();
    assert_eq!(own, [Err((GuestError, Some(D0))), Ok(1), Err((GuestError, Some(D2)))]);
}
