//! `.npy` files on their way in and out.

use std::fs;

use serde_json::{Value, json};

use crate::rig::{finish, prepare, root, run};

const MAIN_JOB: [&str; 3] = [r#"update("examples/data/wine.npy")"#, "mean()", "variance()"];

#[test]
fn each_devices_moments_of_the_wine_data_match_numpys() {
    let numpy: Value = serde_json::from_str(include_str!("wine-moments.json")).unwrap();
    let ours = run("moments", "--devices 4 --new moments() --json", &MAIN_JOB).exits(0).outcomes();
    let table = |it: &Value| serde_json::from_value::<[[f64; 13]; 4]>(it.clone()).unwrap().concat();
    for (ours, numpy) in [(&ours[1], &numpy["mean"]), (&ours[2], &numpy["variance"])] {
        for (ours, numpy) in table(ours).into_iter().zip(table(numpy)) {
            assert!((ours / numpy - 1.0).abs() < 1e-12, "{ours} is not {numpy}");
        }
    }
}

#[test]
fn people_see_the_split_and_a_row_for_each_device() {
    let ran = run("moments", "--devices 4 --new moments()", &MAIN_JOB).exits(0);
    ran.prints("[45, 45, 44, 44] rows").prints("mean()\n  device 0:  13.7  2.00").says("rounded");
}

#[test]
fn files_can_be_nested_or_given_to_a_constructor_and_a_scalar_goes_whole() {
    let scalar = r#""cli/tests/data/scalar.npy""#;
    let nested = format!(r#"sum_all({{name: "", parts: [{scalar}, {scalar}], extra: {scalar}}})"#);
    let flags = format!("--devices 2 --new keeper({scalar}) --json");
    let ran = run("probe", &flags, &["sum()", &nested]).exits(0);
    assert_eq!(ran.outcomes(), json!([[2.5, 2.5], [7.5, 7.5]]));
}

#[test]
fn an_array_that_is_not_saved_shows_its_dtype_and_shape() {
    let call = [r#"summarize("examples/data/wine.npy")"#];
    let array = json!({"dtype": "float64", "shape": [178, 13]});
    let ran = run("probe", "--devices 2 --json", &call).exits(0);
    assert_eq!(ran.outcomes(), json!([{"rows": [89, 89], "copy": array}]));
    run("probe", "--devices 2", &call)
        .prints("{rows: [89, 89], copy: float64[178, 13]}")
        .says("--out");
}

#[test]
fn out_makes_its_folder_and_gives_every_array_a_file_of_its_own() {
    let scratch = tempfile::tempdir().unwrap();
    let out = scratch.path().join("a/b");
    let calls =
        [r#"repeat("examples/data/wine.npy", 2)"#, r#"summarize("examples/data/wine.npy")"#];
    let ran = finish(
        prepare("probe", "--devices 3 --json --out", &[])
            .arg(&out)
            .args(calls.map(|it| format!("--call={it}"))),
    );
    let results = ran.exits(0).outcomes();
    let wine = fs::read(root().join("examples/data/wine.npy")).unwrap();
    for (array, name) in [
        (&results[0][0], "1-repeat.0.npy"),
        (&results[0][1], "1-repeat.1.npy"),
        (&results[1]["copy"], "2-summarize.copy.npy"),
    ] {
        assert_eq!(array["file"], json!(out.join(name)));
        assert!(fs::read(out.join(name)).unwrap().ends_with(&wine[wine.len() - 178 * 13 * 8..]));
    }
}

#[test]
fn out_overwrites_nothing() {
    let out = tempfile::tempdir().unwrap();
    let (original, input) =
        (root().join("cli/tests/data/fortran.npy"), out.path().join("1-copy.npy"));
    fs::copy(&original, &input).unwrap();
    for name in ["1-copy_2.npy", "1-copy_3.npy"] {
        let mut command = prepare("copy", "", &[&format!("copy({input:?})")]);
        finish(command.arg("--out").arg(out.path())).exits(0).prints(name);
    }
    assert_eq!(fs::read(input).unwrap(), fs::read(original).unwrap());
}

#[test]
fn a_folder_that_cannot_be_made_is_found_before_any_call() {
    assert_eq!(run("probe", "--out Cargo.toml", &["bump()"]).exits(2).says("--out").stdout, "");
}

#[test]
fn each_kind_of_bad_file_is_bad_input_with_its_cause() {
    let (samples, scratch) = (root().join("cli/tests/data"), tempfile::tempdir().unwrap());
    let good = fs::read(samples.join("float64.npy")).unwrap();
    let header = b"{'descr': '<f8', 'fortran_order': False, 'shape': (1000000000000,), }\n";
    let boast = [b"\x93NUMPY\x01\x00", &[u8::try_from(header.len()).unwrap(), 0][..], header];
    fs::write(scratch.path().join("cut.npy"), &good[..good.len() - 1]).unwrap();
    fs::write(scratch.path().join("boast.npy"), boast.concat()).unwrap();
    for (file, cause) in [
        (samples.join("object.npy"), "pickled Python objects"),
        (samples.join("structured.npy"), "structured array"),
        (samples.join("archive.npz"), ".npz archive"),
        (samples.join("README.md"), "not an .npy file"),
        (samples.join("missing.npy"), "No such file"),
        (scratch.path().join("cut.npy"), "truncated"),
        (scratch.path().join("boast.npy"), "8000000000000 bytes"),
    ] {
        run("copy", "", &[&format!("copy({file:?})")]).exits(2).says(cause);
    }
}
