//! Drives the three example guests on four devices: `cargo run --example tour`.

use alongside::ndarray::Array2;
use alongside::{Array, Cluster, per_device};

fn main() -> alongside::Result<()> {
    let cluster = Cluster::local(4)?;

    // An object has its own instance, and so its own state, on each device.
    let counter = cluster.load("example:counter")?.class("counter")?.create((5,))?;
    let counter = counter.on(cluster.devices());
    let totals: Vec<i32> = counter.call("add", (1,)).wait()?;
    println!("1 added everywhere: {totals:?}");
    let totals: Vec<i32> = counter.call("add", (per_device([10, 20, 30, 40]),)).wait()?;
    println!("a different amount on each device: {totals:?}");
    let total: i32 = counter.on(cluster.devices()[0]).call("add", (100,)).wait()?;
    println!("100 more on device 0 alone: {total}");
    assert_eq!((totals, total), (vec![16, 26, 36, 46], 116));

    // An array is split over devices, and a call runs wherever its arrays are.
    let table = Array2::from_shape_fn((10, 2), |(row, column)| (row * (column + 1)) as f64);
    let rows = cluster.put(&table, cluster.devices())?;
    println!("{rows}");
    let moments = cluster.load("example:moments")?.class("moments")?.create(())?;
    moments.call::<()>("update", (&rows,)).wait()?;
    let means: Vec<Vec<f64>> = moments.on(cluster.devices()).call("mean", ()).wait()?;
    println!("each device's column means: {means:?}");
    assert_eq!(means, [[1.0, 2.0], [4.0, 8.0], [6.5, 13.0], [8.5, 17.0]]);

    // A result stays on the devices until it is read.
    let copy = cluster.load("example:copy")?.function("copy")?;
    let copied: Array = copy.call((&rows,)).wait()?;
    assert_eq!(copied.to_ndarray::<f64>()?, table.into_dyn());
    println!("the copy equals the table");

    // Dropping an object removes it too, but only `close` waits and reports a failure.
    counter.close()?;
    moments.close()
}
