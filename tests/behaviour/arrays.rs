//! An array's life, from `put` to `delete`.

use alongside::ErrorKind::{Deleted, InvalidArgument};
use alongside::ndarray::{Array2, s};
use alongside::{Array, ArraySource, DType, Error, Mesh, Shape, Sharding, Spec, Tensor, partition};
use testkit::{Rig, eventually};

use crate::expect::{error, failure};
use crate::gate::Gate;
use crate::samples::{
    D0, D1, NOWHERE, float_spec, floats, function, on_square, probe, ramp, replicated, shape,
    split, vector,
};

#[test]
fn an_array_describes_itself_and_its_shards() {
    let rig = Rig::new(4);
    let sharding = on_square(partition![None, "x"]);
    let x = rig.put(ramp(&[2, 2]), &sharding).unwrap();
    assert_eq!((x.dtype(), x.shape(), x.size(), x.ndim()), (DType::Float32, &shape(&[2, 2]), 4, 2));
    assert_eq!((x.weak_type(), x.sharding(), x.is_deleted()), (false, &sharding, false));
    let shard = &x.shards()[3];
    assert_eq!((x.shards().len(), shard.device().id(), shard.replica_id()), (4, 3, 1));
    assert_eq!(shard.index().ranges(), [0..2, 1..2]);
    assert_eq!(shard.data().unwrap(), Tensor::from_slice(&[2, 1], &[1_f32, 3.0]).unwrap());
}

#[test]
fn an_array_displays_as_a_picture() {
    let rig = Rig::new(2);
    let x = rig.put(ramp(&[3]), rig.devices()).unwrap();
    let picture =
        "float32[3] as split([0, 1])\n    ┌───┐\n0:2 │ 0 │\n    ├───┤\n2:3 │ 1 │\n    └───┘";
    assert_eq!(x.to_string(), picture);
    x.delete();
    assert_eq!(x.to_string(), format!("deleted {picture}"));
}

#[test]
fn a_list_of_devices_splits_the_first_axis_as_numpy_does() {
    let rig = Rig::new(4);
    for (rows, lengths) in [(10, [3, 3, 2, 2]), (2, [1, 1, 0, 0]), (0, [0; 4])] {
        let x = rig.put(ramp(&[rows, 2]), rig.pick(&[3, 0, 2, 1])).unwrap();
        let found =
            x.shards().into_iter().map(|it| (it.device().id(), it.data().unwrap().shape()[0]));
        assert_eq!(Vec::from_iter(found), Vec::from_iter([3, 0, 2, 1].into_iter().zip(lengths)));
    }
}

#[test]
fn an_ndarray_of_any_layout_goes_and_comes_back() {
    let rig = Rig::new(2);
    let table = Array2::from_shape_fn((4, 6), |(row, column)| (row * 6 + column) as u64);
    for view in [table.view(), table.t(), table.slice(s![..;-1, 1..;2])] {
        assert_eq!(
            rig.put(view, rig.devices()).unwrap().to_ndarray::<u64>().unwrap(),
            view.into_dyn()
        );
    }
    error(rig.put(table, D0).unwrap().to_ndarray::<f32>(), InvalidArgument, &["float32", "uint64"]);
}

#[test]
fn an_array_is_made_from_one_buffer_for_each_device() {
    let rig = Rig::new(4);
    let spec =
        float_spec(&[2]).with_weak_type(true).with_sharding(on_square(partition!["y"])).unwrap();
    let put = |values: &[&[f32]]| rig.put_shards(&spec, values.iter().copied().map(vector));
    let x = put(&[&[1.0], &[2.0], &[1.0], &[2.0]]).unwrap();
    assert_eq!((x.spec(), floats(&x)), (spec.clone(), vec![1.0, 2.0]));

    error(put(&[&[1.0], &[2.0]]), InvalidArgument, &["4 devices", "2 shards"]);
    error(
        put(&[&[1.0], &[2.0], &[], &[2.0]]),
        InvalidArgument,
        &["device 2", "float32[1]", "float32[0]"],
    );
    error(
        put(&[&[1.0], &[2.0], &[1.0], &[3.0]]),
        InvalidArgument,
        &["device 3", "device 1", "replica"],
    );
    let ints = vec![Tensor::from_slice(&[1], &[0_i8]).unwrap(); 4];
    error(rig.put_shards(&spec, ints), InvalidArgument, &["float32[1]", "int8[1]"]);
    error(rig.put_shards(&float_spec(&[1]), [ramp(&[1])]), InvalidArgument, &["no sharding"]);
}

#[test]
fn a_sharding_that_does_not_fit_is_a_clear_error() {
    let rig = Rig::new(4);
    let refused = |lengths: &[usize], sharding: Sharding, parts: &[&str]| {
        error(rig.put(ramp(lengths), &sharding), InvalidArgument, parts);
        error(rig.put(rig.put(ramp(lengths), D0).unwrap(), sharding), InvalidArgument, parts);
    };
    refused(&[3, 2], on_square(partition!["x"]), &["axis 0", "[3, 2]", "divisible by 2"]);
    refused(&[2], on_square(partition!["x", "y"]), &["rank 2", "[2]"]);
    refused(&[], split(&rig), &["scalar", "replicate"]);
    let twice = Mesh::new([D0, D0], [("x", 2)]).map_err(Error::from);
    error(twice, InvalidArgument, &["device 0 appears twice"]);
    rig.assert_empties();
}

#[test]
fn a_size_that_overflows_is_a_clear_error() {
    let rig = Rig::new(2);
    error(Shape::new([1 << 40, 1 << 40]).map_err(Error::from), InvalidArgument, &["overflows"]);
    // An axis may be of any length while another is empty.
    let empty = Tensor::from_slice::<u8>(&[1 << 62, 0], &[]).unwrap();
    let x = rig.put(&empty, D0).unwrap();
    assert_eq!(x.read().unwrap(), empty);
    let huge = Spec::new(DType::Complex128, shape(&[1 << 62])).with_sharding(split(&rig)).unwrap();
    error(rig.put_shards(&huge, [empty.clone(), empty]), InvalidArgument, &["complex128"]);
}

#[test]
fn a_buffer_can_be_reused_once_put_submit_or_creation_returns() {
    let rig = Rig::new(1);
    let mut buffer = Array2::from_elem((2, 2), 1_f32);
    let (gate, object) = (Gate::new(&rig), probe(&rig, "a").on(D0));
    gate.hold(&object);
    let put = rig.put(&buffer, D0).unwrap();
    let tensor = || Tensor::try_from(&buffer).unwrap();
    let pending = object.call("relay", (tensor(), 0, NOWHERE)).submit().unwrap();
    let keeper = rig.guest("probe").class("keeper").unwrap().create((tensor(),)).unwrap();
    buffer.fill(9.0);
    drop(gate);
    for array in [put, pending.wait().unwrap(), keeper.on(D0).call("get", ()).wait().unwrap()] {
        assert_eq!(floats(&array), [1.0; 4]);
    }
}

#[test]
fn put_on_an_array_reshards_it_and_leaves_the_original() {
    let rig = Rig::new(4);
    let x = rig.put(ArraySource::from(ramp(&[4, 2])).with_weak_type(true), rig.devices()).unwrap();
    let same_parts = on_square(partition![("x", "y")]);
    for sharding in [on_square(partition!["y", "x"]), same_parts, Sharding::single(D1)] {
        let y = rig.put(&x, &sharding).unwrap();
        assert_eq!((y.sharding(), y.weak_type()), (&sharding, true));
        assert_eq!(y.read().unwrap(), ramp(&[4, 2]));
        y.delete();
    }
    let survivor = rig.put(&x, x.sharding()).unwrap();
    x.delete();
    assert_eq!(survivor.read().unwrap(), ramp(&[4, 2]));
}

#[test]
fn delete_frees_the_shards_for_every_handle_and_can_be_repeated() {
    let rig = Rig::new(2);
    let x = rig.put(ramp(&[4]), replicated(&rig)).unwrap();
    let (clone, shard, value) = (x.clone(), x.shards().remove(0), x.read().unwrap());
    assert_eq!(rig.usage().unwrap().shards, 2);
    x.delete();
    x.delete();
    rig.assert_empties();
    assert_eq!((clone.is_deleted(), clone.shape(), value), (true, &shape(&[4]), ramp(&[4])));
    error(clone.read(), Deleted, &["deleted"]);
    error(shard.data(), Deleted, &[]);
    error(rig.put(&clone, D0), Deleted, &[]);
    failure(function(&rig, "unlike").call((&clone,)), Deleted, &["unlike", "`x`"]);
    error(rig.guest("probe").class("keeper").unwrap().create((&clone,)), Deleted, &["`x`"]);
}

#[test]
fn dropping_the_last_handle_frees_the_shards() {
    let rig = Rig::new(2);
    let unlike = function(&rig, "unlike");
    let x = rig.put(ramp(&[4]), rig.devices()).unwrap();
    let shard = unlike.call::<Array>((&x,)).wait().unwrap().shards().remove(0);
    drop(x);
    eventually("only the result was left", || rig.usage().unwrap().shards == 2);
    assert_eq!(shard.data().unwrap(), ramp(&[2]));
    drop(shard);
    eventually("no shard was left", || rig.usage().unwrap().shards == 0);
}

#[test]
fn delete_does_not_harm_a_call_already_submitted() {
    let rig = Rig::new(2);
    let (gate, object) = (Gate::new(&rig), probe(&rig, "a"));
    gate.hold(&object);
    let x = rig.put(ramp(&[4]), rig.devices()).unwrap();
    let pending = object.call::<Array>("relay", (&x, 0, NOWHERE)).submit().unwrap();
    x.delete();
    drop(gate);
    assert_eq!(pending.wait().unwrap().read().unwrap(), ramp(&[4]));
}
