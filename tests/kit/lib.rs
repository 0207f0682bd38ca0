//! What the end-to-end tests and benchmarks share.

#[cfg(doctest)]
mod docs;
mod rig;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, thread};

pub use self::rig::Rig;

/// The path of a compiled guest in tests/fixtures.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/{name}.wasm"))
}

/// Where tests keep compiled components: in the build directory, not in the user's cache.
pub fn cache_directory() -> PathBuf {
    env::current_exe().expect("a test knows its own path").with_file_name("alongside-cache")
}

/// Waits for something that happens in the background, and fails the test if it never does.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened that {what}");
        thread::sleep(Duration::from_millis(2));
    }
}
