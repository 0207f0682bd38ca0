//! The main example, against a direct computation.

use alongside::Array;
use alongside::ndarray::{Array2, Axis, concatenate, s};
use testkit::Rig;

#[track_caller]
fn assert_close<'a>(
    found: impl IntoIterator<Item = &'a f64>,
    expected: impl IntoIterator<Item = f64>,
) {
    let (found, expected) = (Vec::from_iter(found), Vec::from_iter(expected));
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.into_iter().zip(expected) {
        assert!((found - expected).abs() <= 1e-9 * expected.abs().max(1.0), "{found} ≠ {expected}");
    }
}

#[test]
fn each_devices_moments_are_those_of_the_rows_that_it_has_seen() {
    let rig = Rig::new(4);
    let table = |phase: f64| {
        Array2::from_shape_fn((178, 3), |(row, column)| {
            (row as f64 * 1.7 + phase).sin() * 10_f64.powf(column as f64) + 1000.0
        })
    };
    let tables = [table(0.0), table(1.0)];
    let arrays = tables.each_ref().map(|table| rig.put(table, rig.devices()).unwrap());
    let moments = rig.guest("moments").class("moments").unwrap().create(()).unwrap();
    for rows in &arrays {
        moments.call::<()>("update", (rows,)).wait().unwrap();
    }
    let ask =
        |method| -> Vec<Vec<f64>> { moments.on(rig.devices()).call(method, ()).wait().unwrap() };
    let (means, variances) = (ask("mean"), ask("variance"));
    let normalized: Array = moments.call("normalize", (&arrays[0],)).wait().unwrap();

    for (device, rows) in [0..45, 45..90, 90..134, 134..178].into_iter().enumerate() {
        let parts = tables.each_ref().map(|table| table.slice(s![rows.clone(), ..]));
        let seen = concatenate(Axis(0), &parts).unwrap();
        let (mean, variance) = (seen.mean_axis(Axis(0)).unwrap(), seen.var_axis(Axis(0), 0.0));
        let shard = normalized.shards()[device].data().unwrap();
        assert_close(shard.as_slice().unwrap(), (&parts[0] - &mean) / variance.mapv(f64::sqrt));
        assert_close(&means[device], mean);
        assert_close(&variances[device], variance);
    }
}

#[test]
fn tables_of_float32_of_any_width_and_length_lose_nothing() {
    let rig = Rig::new(1);
    let class = rig.guest("moments").class("moments").unwrap();
    for shape in [(1, 1), (31, 1), (4, 8), (9, 17), (1003, 27), (2, 20_001)] {
        let table = Array2::from_shape_fn(shape, |(row, column)| ((row * 7 + column) as f32).sin());
        let moments = class.create(()).unwrap().on(rig.devices()[0]);
        moments.call::<()>("update", (rig.put(&table, rig.devices()).unwrap(),)).wait().unwrap();
        let ask = |method| moments.call::<Vec<f64>>(method, ()).wait().unwrap();
        let wide = table.mapv(f64::from);
        assert_close(&ask("mean"), wide.mean_axis(Axis(0)).unwrap());
        assert_close(&ask("variance"), wide.var_axis(Axis(0), 0.0));
    }
}
