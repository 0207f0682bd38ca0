//! Agreement with shardings recorded from JAX, through `put` and through what guests see.

use std::collections::HashSet;

use alongside::ndarray::Slice;
use alongside::{Array, Device, ErrorKind, Mesh, PartitionSpec, Result, Sharding, Tensor};
use serde::Deserialize;
use testkit::Rig;

use crate::samples::{function, ramp};

#[derive(Debug, Deserialize)]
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

fn cases() -> Vec<Case> {
    let lines = include_str!("../../arrays/tests/data/jax-shardings.jsonl").lines();
    let cases: Vec<_> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(cases.len(), 300);
    cases
}

impl Case {
    fn sharding(&self) -> Result<Sharding> {
        let axes = self.axis_names.iter().zip(self.mesh_shape.iter().copied());
        Ok(Sharding::named(Mesh::new(&self.device_ids, axes)?, self.spec.clone())?)
    }

    fn put(&self, rig: &Rig) -> Result<Array> {
        rig.put(ramp(&self.shape), self.sharding()?)
    }
}

#[test]
fn put_gives_the_slices_replicas_and_data_that_jax_gives() {
    let rig = Rig::new(8);
    for case in cases() {
        let Some(expected) = &case.shards else { continue };
        let (shards, whole) = (case.put(&rig).unwrap().shards(), ramp(&case.shape));
        assert_eq!(shards.len(), expected.len());
        for (shard, expected) in shards.iter().zip(expected) {
            let slices = shard.index().ranges().iter().map(|it| (it.start, it.end)).collect();
            let found = Shard { device: shard.device(), slices, replica: shard.replica_id() };
            assert_eq!(&found, expected, "{case:?}");
            let view = whole.view::<f32>().unwrap();
            let part = view.slice_each_axis(|it| {
                let (start, end) = expected.slices[it.axis.0];
                Slice::from(start..end)
            });
            assert_eq!(shard.data().unwrap(), Tensor::from_ndarray(part).unwrap(), "{case:?}");
        }
    }
}

#[test]
fn put_refuses_what_jax_refuses_for_the_same_reason() {
    let rig = Rig::new(8);
    for case in cases() {
        let reason = match case.error.as_deref() {
            None => continue,
            Some("indivisible") => "not divisible",
            Some("repeated-axis") => "twice",
            Some("spec-too-long") => "needs an array of rank",
            Some("unknown-axis") => "the mesh's axes are",
            Some(other) => panic!("JAX has no refusal called {other}"),
        };
        let error = case.put(&rig).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
        assert!(error.message().contains(reason), "{case:?}: {error}");
    }
}

#[test]
fn a_guest_sees_its_tensor_where_jax_puts_it() {
    #[derive(Deserialize)]
    struct Place {
        whole_shape: Vec<usize>,
        offset: Vec<usize>,
        shape: Vec<usize>,
        replica: usize,
    }
    let rig = Rig::new(8);
    let place_of = function(&rig, "place-of");
    for case in cases() {
        let Some(expected) = &case.shards else { continue };
        let places: Vec<Place> = place_of.call((case.put(&rig).unwrap(),)).wait().unwrap();
        let shard = |(place, &device): (Place, _)| {
            assert_eq!(place.whole_shape, case.shape);
            let slices = place.offset.iter().zip(place.shape).map(|(at, len)| (*at, at + len));
            Shard { device, slices: slices.collect(), replica: place.replica }
        };
        let found: Vec<_> = places.into_iter().zip(&case.device_ids).map(shard).collect();
        assert_eq!(&found, expected, "{case:?}");
    }
}

#[test]
fn a_guest_that_asks_a_sharding_gets_jaxs_answers() {
    #[derive(Deserialize)]
    struct Seen {
        devices: Vec<Device>,
        spec: PartitionSpec,
        shard_count: usize,
        shard_number: Option<usize>,
        replica: Option<usize>,
        region: Result<Vec<(usize, usize)>, String>,
    }
    let rig = Rig::new(8);
    let describe = function(&rig, "describe-sharding");
    for case in cases() {
        let Ok(sharding) = case.sharding() else { continue };
        let seen: Vec<Seen> = describe.on(&sharding).call((&sharding, &case.shape)).wait().unwrap();
        let Some(expected) = &case.shards else {
            assert!(seen.iter().all(|it| it.region.is_err()), "{case:?}");
            continue;
        };
        let mut distinct =
            Vec::from_iter(HashSet::<_>::from_iter(expected.iter().map(|it| &it.slices)));
        distinct.sort();
        assert_eq!(seen.len(), expected.len());
        for (seen, expected) in seen.into_iter().zip(expected) {
            assert_eq!((&seen.devices, &seen.spec), (&case.device_ids, &case.spec));
            assert_eq!(seen.region.as_ref(), Ok(&expected.slices), "{case:?}");
            // A sharding numbers its parts without a shape, while JAX merges those of an empty axis.
            if !case.shape.contains(&0) {
                let number = distinct.iter().position(|it| **it == expected.slices);
                assert_eq!((seen.shard_number, seen.shard_count), (number, distinct.len()));
                assert_eq!(seen.replica, Some(expected.replica), "{case:?}");
            }
        }
    }
}
