//! Chains three guest calls on a 2×2 mesh, with no data coming back in between:
//! `cargo run --example chain`.

use alongside::ndarray::{Array2, Axis};
use alongside::{Array, Cluster, Mesh, Sharding, Specialization, partition};

fn main() -> alongside::Result<()> {
    let cluster = Cluster::local(4)?;
    let mesh = Mesh::new(cluster.devices(), [("x", 2), ("y", 2)])?;
    let table = Array2::from_shape_fn((8, 6), |(row, column)| (row * row * (column + 1)) as f64);
    let rows = cluster.put(&table, Sharding::named(mesh, partition!["x", "y"])?)?;
    println!("{rows}");

    // A call that says what it will return can hand its arrays on before they exist.
    let like_its_input = Specialization::new().out_specs_fn(|specs| Ok(specs.to_vec()));
    let copy =
        cluster.load("example:copy")?.function("copy")?.specialize(like_its_input.clone())?;
    let moments = cluster.load("example:moments")?.class("moments")?.create(())?;
    let normalize = moments.method("normalize")?.specialize(like_its_input)?;

    // Nothing here waits. Each device starts a call once its own shard of the input is ready, and
    // an object runs its calls in the order that they were submitted.
    let copying = copy.call::<Array>((&rows,)).submit()?;
    let copied = &copying.arrays()?[0];
    let updating = moments.call::<()>("update", (copied,)).submit()?;
    let normalizing = normalize.call::<Array>((copied,)).submit()?;

    updating.wait()?;
    let normalized = normalizing.wait()?;
    println!("after the three calls: {:#?}", cluster.traffic());
    assert_eq!(cluster.traffic().array_bytes_received, 0);

    let result = normalized.to_ndarray::<f64>()?;
    println!("reading the result moved {} bytes", cluster.traffic().array_bytes_received);

    // Each device has normalized the columns of its own four rows.
    let halves = table.axis_chunks_iter(Axis(0), 4).zip(result.axis_chunks_iter(Axis(0), 4));
    for (given, found) in halves {
        let mean = given.sum_axis(Axis(0)) / 4.0;
        let expected = (&given - mean) / given.std_axis(Axis(0), 0.0);
        assert!((&found - expected).iter().all(|error| error.abs() < 1e-12), "{found}");
    }
    println!("the result is right");
    Ok(())
}
