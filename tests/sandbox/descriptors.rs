//! Guests leave half of the process's file descriptors to the program around them.
//!
//! The limit belongs to a process, so each test runs this executable again for one of its own.

use std::fs::{self, File};
use std::process::Command;
use std::{env, iter, thread};

use alongside::ErrorKind::*;
use alongside::{Object, Options};
use testkit::Rig;

use crate::deed::Deed;
use crate::expect::fails;
use crate::guests::{act, ping, unruly};

const ALONE: &str = "ALONGSIDE_TEST_ALONE";

/// Sets how many files this process may have open.
pub(crate) fn allow(files: libc::rlim_t) {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` outlives the call.
    assert_eq!(unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) }, 0);
    limit.rlim_cur = files;
    // SAFETY: `limit` outlives the call.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit) }, 0);
}

/// Plays `scene` in a process that may open 200 files. It gets a way to make objects that can read
/// `/data/file`.
fn with_200_descriptors(scene: fn(&dyn Fn() -> Object)) {
    if env::var_os(ALONE).is_some() {
        let (rig, folder) = (Rig::new(1), tempfile::tempdir().expect("there is a folder"));
        fs::write(folder.path().join("file"), "").expect("a file is made");
        allow(200);
        return scene(&|| unruly(&rig, Options::new().read_dir("/data", folder.path())));
    }
    let test = thread::current().name().expect("a test's thread has its name").to_owned();
    let mut command = Command::new(env::current_exe().expect("a test knows its own path"));
    let output = command.args(["--exact", &test]).env(ALONE, "1").output().expect("it starts");
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
}

#[test]
fn all_guests_together_may_open_half_as_many_files_as_the_process() {
    with_200_descriptors(|reader| {
        let (greedy, other) = (reader(), reader());
        let open = |object, count| act(object, Deed::OpenFiles(("/data/file", count)));
        // Each one's directory takes a descriptor too, and closed files take none.
        for object in [&greedy, &other, &greedy] {
            open(object, 98).unwrap();
        }
        fails(open(&greedy, 99), OutOfMemory, "all guests together may have 100 files");
        open(&other, 99).unwrap();
    });
}

#[test]
fn a_directory_beyond_the_guests_share_is_a_limit_until_an_object_is_closed() {
    with_200_descriptors(|reader| {
        let readers: Vec<_> = iter::repeat_with(reader).take(100).collect();
        readers.iter().for_each(|object| assert_eq!(ping(object).unwrap(), 1));
        let late = reader();
        fails(ping(&late), Limit, "raise `ulimit -n`");
        readers[0].close().unwrap();
        assert_eq!(ping(&late).unwrap(), 1);
    });
}

#[test]
fn a_directory_that_the_process_has_no_descriptor_for_is_a_limit() {
    with_200_descriptors(|reader| {
        let object = reader();
        let mut own: Vec<_> = iter::from_fn(|| File::open(env::temp_dir()).ok()).collect();
        // Granting opens the directory twice, and either may be refused.
        for _ in 0..2 {
            fails(ping(&object), Limit, "raise `ulimit -n`");
            own.pop();
        }
        drop(own);
        assert_eq!(ping(&object).unwrap(), 1);
    });
}
