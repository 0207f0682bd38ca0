//! Device lists, meshes and the kinds of sharding.

use std::fmt::Debug;

use alongside_arrays::{
    AxisType, DType, Device, DeviceList, Error, MemoryKind, Mesh, Sharding, Spec, partition,
};

use crate::samples::{devices, on_square, shape, square};

fn refusal(result: Result<impl Debug, Error>) -> String {
    result.unwrap_err().to_string()
}

fn rows(sharding: &Sharding, length: usize) -> Vec<String> {
    let rows_on = |&device| sharding.region(&shape(&[length]), device).unwrap().to_string();
    sharding.devices().iter().map(rows_on).collect()
}

fn fit(sharding: &Sharding, shards: &[&[usize]]) -> Result<String, Error> {
    let (sharding, shape) = sharding.fit(&shards.iter().map(|s| shape(s)).collect::<Vec<_>>())?;
    Ok(format!("{shape} as {sharding:?}"))
}

#[test]
fn a_device_list_has_each_device_once_and_keeps_its_order() {
    let list = devices([5, 0, 3]);
    assert_eq!(list.to_string(), "[5, 0, 3]");
    assert_eq!([5, 3, 1].map(|id| list.position(Device::new(id))), [Some(0), Some(2), None]);
    assert!(list.same_set(&devices([0, 3, 5])) && !list.same_set(&devices([0, 3])));
    assert_eq!(DeviceList::new([]), Err(Error::NoDevices));
    assert_eq!(refusal(DeviceList::new([1, 2, 1].map(Device::new))), "device 1 appears twice");
}

#[test]
fn a_mesh_is_row_major() {
    let mesh = Mesh::new(&devices([9, 8, 7, 6, 5, 4]), [("x", 2), ("y", 3)]).unwrap();
    assert_eq!(mesh.coordinates(Device::new(6)), Some(vec![1, 0]));
    assert_eq!(mesh.coordinates(Device::new(0)), None);
}

#[test]
fn a_mesh_that_does_not_add_up_is_refused() {
    let mesh = |axes: [(&str, usize); 2]| refusal(Mesh::new(&devices(0..4), axes));
    assert_eq!(mesh([("x", 2), ("y", 3)]), "4 devices cannot form a mesh of shape [2, 3]");
    assert_eq!(mesh([("x", 2), ("x", 2)]), r#"the mesh has two axes named "x""#);
    assert!(mesh([("x", usize::MAX), ("y", usize::MAX - 3)]).contains("cannot form"));
    assert!(Mesh::new([Device::new(0); 2], [("x", 2)]).is_err());
    assert!(square().with_axis_types([AxisType::Manual]).is_err());
}

#[test]
fn a_list_splits_rows_as_numpy_array_split_does() {
    let split = Sharding::split(devices([3, 1, 2, 0]));
    assert_eq!(rows(&split, 10), ["[0:3]", "[3:6]", "[6:8]", "[8:10]"]);
    assert_eq!(rows(&split, 2), ["[0:1]", "[1:2]", "[2:2]", "[2:2]"]);
    assert!(refusal(split.check(&shape(&[]))).starts_with("a scalar has no first axis"));
    assert_eq!(
        refusal(split.region(&shape(&[4]), Device::new(7))),
        "device 7 is not one of the sharding's devices, [3, 1, 2, 0]"
    );
}

#[test]
fn ragged_lengths_are_kept_and_checked() {
    let ragged = |lengths: &[usize]| Sharding::ragged(devices(0..3), lengths.to_vec());
    assert_eq!(rows(&ragged(&[1, 0, 4]).unwrap(), 5), ["[0:1]", "[1:1]", "[1:5]"]);
    assert!(ragged(&[1, 0, 4]).unwrap().check(&shape(&[6])).is_err());
    assert_eq!(refusal(ragged(&[1])), "expected one length for each device, 3 in all, but got 1");
    assert!(refusal(ragged(&[usize::MAX, 1, 0])).contains("overflows"));
}

#[test]
fn ragged_lengths_that_a_split_would_choose_still_fit_only_their_own_total() {
    let (even, split) =
        (Sharding::ragged(devices(0..2), vec![2, 1]).unwrap(), Sharding::split(devices(0..2)));
    assert!(even.is_equivalent(&split, &shape(&[3])));
    assert!(even.check(&shape(&[4])).is_err());
    assert_eq!(fit(&even, &[&[2], &[1]]).unwrap(), "[3] as ragged([0, 1], lengths [2, 1])");
    assert_eq!(fit(&even, &[&[2], &[2]]).unwrap(), "[4] as split([0, 1])");
    assert_eq!(fit(&split, &[&[2], &[1]]).unwrap(), "[3] as split([0, 1])");
}

#[test]
fn a_spec_refuses_a_sharding_that_does_not_fit() {
    let spec = Spec::new(DType::Float32, shape(&[8, 3]));
    assert_eq!(spec.to_string(), "float32[8, 3]");
    assert_eq!(
        refusal(spec.with_sharding(on_square(partition![None, "y"]))),
        "P(None, \"y\") splits axis 1 of shape [8, 3] into 2 equal parts, \
         but its length is not divisible by 2"
    );
}

#[test]
fn only_row_blocks_in_device_order_join() {
    let joins = |sharding: Sharding, ids: &[u32]| sharding.joins_in_order(&devices(ids.to_vec()));
    assert!(joins(Sharding::single(Device::new(2)), &[2]));
    assert!(joins(Sharding::split(devices([1, 0])), &[1, 0]));
    assert!(joins(on_square(partition![("y", "x"), None]), &[0, 2, 1, 3]));
    assert!(!joins(on_square(partition![("y", "x")]), &[0, 1, 2, 3]));
    assert!(!joins(on_square(partition!["x", "y"]), &[0, 1, 2, 3]));
    assert!(!joins(on_square(partition!["x"]), &[0, 2]));
    assert!(!joins(Sharding::split(devices(0..3)), &[0, 1]));
    assert!(!joins(Sharding::replicated(devices(0..2)), &[0, 1]));
}

#[test]
fn shardings_are_equivalent_if_each_device_holds_the_same() {
    let (named, eight) = (on_square(partition![("y", "x")]), shape(&[8, 2]));
    let split = Sharding::split(devices([0, 2, 1, 3]));
    assert!(named.is_equivalent(&split, &eight));
    assert!(!named.is_equivalent(&Sharding::split(devices(0..4)), &eight));
    assert!(!named.is_equivalent(&split.with_memory_kind(MemoryKind::PinnedHost), &eight));
    assert!(!named.is_equivalent(&named, &shape(&[7])));
    let everywhere = on_square(partition![]);
    assert!(everywhere.is_equivalent(&Sharding::replicated(devices([3, 2, 1, 0])), &eight));
    assert!(!everywhere.is_equivalent(&Sharding::replicated(devices(0..5)), &eight));
}

#[test]
fn shards_on_a_list_are_joined_or_stacked() {
    let split = Sharding::split(devices(0..2));
    assert_eq!(fit(&split, &[&[], &[]]).unwrap(), "[2] as split([0, 1])");
    assert_eq!(
        fit(&split, &[&[0, 3], &[4, 3]]).unwrap(),
        "[4, 3] as ragged([0, 1], lengths [0, 4])"
    );
    assert!(refusal(fit(&split, &[&[1, 3], &[1, 4]])).contains("device 1 one of shape [1, 4]"));
    assert!(fit(&split, &[&[], &[1]]).is_err());
    assert!(fit(&split, &[&[1]]).is_err());
    assert!(refusal(fit(&split, &[&[1 << 62], &[1 << 62]])).contains("overflows"));
}

#[test]
fn shards_on_a_mesh_are_equal_and_have_every_split_axis() {
    let by_rows = on_square(partition!["x", None]);
    assert!(fit(&by_rows, &[&[3][..]; 4]).unwrap().starts_with(r#"[6] as P("x") on"#));
    assert!(matches!(fit(&by_rows, &[&[][..]; 4]), Err(Error::SpecTooLong { .. })));
    assert!(matches!(fit(&by_rows, &[&[3], &[3], &[3], &[2]]), Err(Error::ShardShapes { .. })));
    let finest = on_square(partition![("x", "y")]);
    assert!(refusal(fit(&finest, &[&[1 << 62][..]; 4])).contains("overflows"));
}

#[test]
fn labels_are_spelled_as_in_jax() {
    for name in ["device", "pinned_host", "unpinned_host"] {
        assert_eq!(name.parse::<MemoryKind>().unwrap().to_string(), name);
    }
    for name in ["Auto", "Explicit", "Manual"] {
        assert_eq!(name.parse::<AxisType>().unwrap().to_string(), name);
    }
}
