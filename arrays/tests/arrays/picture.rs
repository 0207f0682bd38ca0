//! Drawings of shardings.

use alongside_arrays::{Device, Mesh, Sharding, partition};

use crate::samples::{devices, on_square, shape};

#[track_caller]
fn assert_drawn(picture: &str, expected: &str) {
    assert!(picture == expected.trim_start_matches('\n'), "drawn as:\n{picture}");
}

#[test]
fn a_matrix_is_a_grid_with_its_indices() {
    assert_drawn(
        &on_square(partition!["y", "x"]).picture(&shape(&[8, 6])).unwrap(),
        r#"
[8, 6] as P("y", "x") on Mesh(x=2, y=2, devices [0, 1, 2, 3])
      0:3   3:6
    ┌─────┬─────┐
0:4 │  0  │  2  │
    ├─────┼─────┤
4:8 │  1  │  3  │
    └─────┴─────┘"#,
    );
}

#[test]
fn a_scalar_is_one_box() {
    assert_drawn(
        &Sharding::single(Device::new(3)).picture(&shape(&[])).unwrap(),
        "
[] as single(3)
┌───┐
│ 3 │
└───┘",
    );
}

#[test]
fn replicas_share_a_box() {
    assert_drawn(
        &on_square(partition![None, "x"]).to_string(),
        r#"
P(None, "x") on Mesh(x=2, y=2, devices [0, 1, 2, 3])
┌──────┬──────┐
│ 0, 1 │ 2, 3 │
└──────┴──────┘"#,
    );
}

#[test]
fn uneven_and_empty_shards_show_their_rows() {
    let ragged = Sharding::ragged(devices(0..3), vec![2, 0, 10]).unwrap();
    assert_drawn(
        &ragged.picture(&shape(&[12])).unwrap(),
        "
[12] as ragged([0, 1, 2], lengths [2, 0, 10])
     ┌───┐
 0:2 │ 0 │
     ├───┤
 2:2 │ 1 │
     ├───┤
2:12 │ 2 │
     └───┘",
    );
}

#[test]
fn a_split_third_axis_has_a_grid_for_each_part() {
    assert_drawn(
        &on_square(partition![None, "x", "y"]).picture(&shape(&[1, 2, 4])).unwrap(),
        r#"
[1, 2, 4] as P(None, "x", "y") on Mesh(x=2, y=2, devices [0, 1, 2, 3])
[:, :, 0:2]
      0:1   1:2
    ┌─────┬─────┐
0:1 │  0  │  2  │
    └─────┴─────┘
[:, :, 2:4]
      0:1   1:2
    ┌─────┬─────┐
0:1 │  1  │  3  │
    └─────┴─────┘"#,
    );
}

#[test]
fn thousands_of_devices_fit_on_a_screen() {
    let mesh = Mesh::new(&devices(0..4096), [("x", 64), ("y", 64)]).unwrap();
    for spec in [partition![], partition!["x"], partition!["x", "y"], partition![None, None, "y"]] {
        let picture = Sharding::named(mesh.clone(), spec).unwrap().to_string();
        let widest = picture.lines().map(|line| line.chars().count()).max().unwrap();
        assert!(picture.lines().count() <= 16 && widest <= 100, "{picture}");
        assert!(picture.contains("4095 │"), "{picture}");
    }
}
