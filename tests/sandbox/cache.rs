//! Compiled components on disk.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use alongside::Options;
use tempfile::TempDir;
use testkit::Rig;

use crate::guests::{run, tiny};

/// Has a new host run a component that returns `answer`.
fn run_with_cache(cache: &Path, answer: i32) {
    let rig = Rig::configured(1, |config| config.cache_directory = Some(cache.into()));
    let component = tiny("", &format!("i32.const {answer}"));
    assert_eq!(run(&rig, Options::new(), component).expect("it runs, cached or not"), answer);
}

/// A cache, and its one entry.
fn filled(answer: i32) -> (TempDir, PathBuf) {
    let cache = tempfile::tempdir().expect("there is a temporary folder");
    run_with_cache(cache.path(), answer);
    let entries = fs::read_dir(cache.path().join("compiled")).expect("the cache was made");
    let entries: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    let [entry] = entries.try_into().expect("there is one entry");
    (cache, entry)
}

/// Compiling replaces an entry's file with another.
fn identity(entry: &Path) -> u64 {
    fs::metadata(entry).expect("the entry exists").ino()
}

#[test]
fn a_later_host_uses_the_private_entry_that_an_earlier_one_wrote() {
    let (cache, entry) = filled(7);
    let written = identity(&entry);
    File::open(&entry).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    run_with_cache(cache.path(), 7);
    assert_eq!(identity(&entry), written);
    assert_ne!(entry.metadata().unwrap().mtime(), 0, "it is marked as recently used");
    assert_eq!(entry.metadata().unwrap().mode() & 0o077, 0);
}

#[test]
fn a_corrupt_truncated_swapped_or_shared_entry_is_compiled_again() {
    let (cache, entry) = filled(7);
    let (_other_cache, other) = filled(8);
    let sound = fs::read(&entry).unwrap();
    let mut corrupt = sound.clone();
    corrupt[sound.len() / 2] ^= 1;
    let (truncated, swapped) = (sound[..sound.len() / 2].to_vec(), fs::read(other).unwrap());
    for (contents, mode) in [
        (corrupt, 0o600),
        (truncated, 0o600),
        (Vec::new(), 0o600),
        (swapped, 0o600),
        (sound.clone(), 0o666),
    ] {
        fs::write(&entry, contents).unwrap();
        fs::set_permissions(&entry, Permissions::from_mode(mode)).unwrap();
        let spoilt = identity(&entry);
        run_with_cache(cache.path(), 7);
        assert_ne!(identity(&entry), spoilt);
        assert!(fs::read(&entry).unwrap() == sound);
    }
}

#[test]
fn a_cache_that_others_can_write_to_is_left_alone() {
    let (cache, entry) = filled(7);
    let folder = entry.parent().unwrap();
    fs::set_permissions(folder, Permissions::from_mode(0o777)).unwrap();
    File::open(&entry).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    run_with_cache(cache.path(), 7);
    run_with_cache(cache.path(), 8);
    assert_eq!((entry.metadata().unwrap().mtime(), folder.read_dir().unwrap().count()), (0, 1));
}

#[test]
fn a_cache_that_cannot_be_made_stops_nothing() {
    let not_a_folder = tempfile::NamedTempFile::new().unwrap();
    run_with_cache(not_a_folder.path(), 7);
    assert_eq!(fs::read(not_a_folder.path()).unwrap(), b"");
}
