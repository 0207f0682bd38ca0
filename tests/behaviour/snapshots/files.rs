//! Snapshots on disk.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use alongside::ErrorKind::InvalidArgument;
use alongside::{Array, Snapshot};
use testkit::{Rig, fixture};

use super::{class, counters};
use crate::expect::error;

/// Users have files like this one. Never change or replace it.
#[test]
fn a_snapshot_in_the_first_format_still_opens() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/behaviour/snapshots/v1.snapshot");
    let rig = Rig::new(2);
    let walker = class(&rig, "walker").restore(&Snapshot::load(path).unwrap()).unwrap();
    let walker = walker.on(rig.devices());

    let unbroken = class(&rig, "walker").create((7, 0.1)).unwrap().on(rig.devices());
    let [_, _, third] = [(); 3].map(|()| unbroken.call::<Vec<f64>>("step", ()).wait().unwrap());
    assert_eq!(walker.call::<Vec<f64>>("step", ()).wait().unwrap(), third);
    let held: Array = walker.call("held", ()).wait().unwrap();
    assert_eq!(held.shards()[1].data().unwrap().as_slice::<i16>().unwrap(), [3, -4]);
}

#[test]
fn saving_replaces_a_file_whole_and_leaves_nothing_beside_it() {
    let (rig, folder) = (Rig::new(2), tempfile::tempdir().unwrap());
    let path = folder.path().join("saved");
    let (old, new) = (counters(&rig, &[1, 2]), counters(&rig, &[3]));
    old.save(&path).unwrap();
    let mut reader = File::open(&path).unwrap();
    new.save(&path).unwrap();

    let mut read = Vec::new();
    reader.read_to_end(&mut read).unwrap();
    assert_eq!(read, old.to_bytes());
    assert_eq!(Snapshot::load(&path).unwrap(), new);
    error(new.save(folder.path()), InvalidArgument, &["not a regular file"]);
    error(new.save(folder.path().join("a/b")), InvalidArgument, &["a/b: cannot write"]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_bad_file_is_refused_with_its_name_and_the_cause() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut bytes = counters(&Rig::new(1), &[1]).to_bytes();
    let refused = |bytes: &[u8], cause| {
        fs::write(&file, bytes).unwrap();
        error(Snapshot::load(&file), InvalidArgument, &[file.path().to_str().unwrap(), cause]);
    };
    refused(&[], "truncated");
    refused(&bytes[..50], "truncated: it has 50 of its");
    refused(&fs::read(fixture("counter")).unwrap(), "not a snapshot");
    bytes[60] ^= 1;
    refused(&bytes, "corrupted");
}
