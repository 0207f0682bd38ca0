//! Agreement with answers recorded from JAX.

use alongside_arrays::{Device, Error, Mesh, PartitionSpec, Result, Sharding, partition};
use serde::Deserialize;

use crate::samples::{on_square, shape};

#[derive(Deserialize)]
struct Case {
    mesh_shape: Vec<usize>,
    axis_names: Vec<String>,
    device_ids: Vec<Device>,
    spec: PartitionSpec,
    shape: Vec<usize>,
    shards: Option<Vec<Shard>>,
    error: Option<String>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Shard {
    device: Device,
    slices: Vec<(usize, usize)>,
    replica: usize,
}

fn shards_of(case: &Case) -> Result<Vec<Shard>> {
    let axes = case.axis_names.iter().zip(case.mesh_shape.iter().copied());
    let sharding = Sharding::named(Mesh::new(&case.device_ids, axes)?, case.spec.clone())?;
    let shape = shape(&case.shape);
    let shard_on = |&device| {
        let region = sharding.region(&shape, device)?;
        let replica = sharding.replica_id_in(&shape, device).unwrap();
        if shape.size() > 0 {
            assert_eq!(sharding.replica_id(device), Some(replica));
        }
        let slices = region.ranges().iter().map(|range| (range.start, range.end)).collect();
        Ok(Shard { device, slices, replica })
    };
    sharding.devices().iter().map(shard_on).collect()
}

fn kind_of(error: Error) -> &'static str {
    match error {
        Error::Indivisible { .. } => "indivisible",
        Error::RepeatedAxis { .. } => "repeated-axis",
        Error::SpecTooLong { .. } => "spec-too-long",
        Error::UnknownAxis { .. } => "unknown-axis",
        other => panic!("JAX has no such refusal: {other}"),
    }
}

#[test]
fn slices_replicas_and_refusals_are_those_of_jax() {
    let cases = include_str!("../data/jax-shardings.jsonl");
    for line in cases.lines() {
        let case: Case = serde_json::from_str(line).unwrap();
        let found = shards_of(&case).map_err(kind_of);
        assert_eq!(found, case.shards.ok_or_else(|| case.error.as_deref().unwrap()), "{line}");
    }
    assert_eq!(cases.lines().count(), 300);
}

#[test]
fn the_parts_of_an_empty_axis_are_replicas_of_each_other() {
    let sharding = on_square(partition!["x", "y"]);
    let replicas_in = |lengths| {
        [0, 1, 2, 3].map(|id| sharding.replica_id_in(&shape(lengths), Device::new(id)).unwrap())
    };
    assert_eq!(replicas_in(&[2, 2, 0]), [0, 0, 0, 0]);
    assert_eq!(replicas_in(&[2, 0]), [0, 1, 0, 1]);
    assert_eq!(replicas_in(&[0, 2]), [0, 0, 1, 1]);
    assert_eq!(replicas_in(&[0, 0]), [0, 1, 2, 3]);
}
