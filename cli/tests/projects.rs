//! What `new` and `build` do before they need a toolchain. python/tests/test_projects.py has the rest.

use std::fs;
use std::path::Path;
use std::process::Command;

/// The exit status and standard error, on a machine with no tools.
fn alongside(folder: &Path, arguments: &[&str]) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_alongside"));
    command.args(arguments).current_dir(folder).env_clear().env("PATH", folder);
    let output = command.output().expect("the binary runs");
    (output.status.code(), String::from_utf8_lossy(&output.stderr).into_owned())
}

#[track_caller]
fn assert_fails(folder: &Path, arguments: &[&str], status: i32, words: &str) {
    let (code, said) = alongside(folder, arguments);
    assert!(code == Some(status) && said.contains(words), "{code:?}: {said}");
}

#[test]
fn a_new_guest_never_replaces_a_file() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    fs::create_dir(folder.path().join("tally"))?;
    fs::write(folder.path().join("tally/Cargo.toml"), "mine")?;
    assert_fails(folder.path(), &["new", "tally"], 2, "exists already");
    assert_eq!(fs::read_to_string(folder.path().join("tally/Cargo.toml"))?, "mine");
    Ok(())
}

#[test]
fn a_name_that_would_not_build_makes_nothing() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    for name in ["2d", "a\"b", "fn", "class", "alongside-guest", "é", ".."] {
        assert_fails(folder.path(), &["new", name], 2, "cannot name a guest");
    }
    assert_eq!(fs::read_dir(folder.path())?.count(), 0);
    Ok(())
}

#[test]
fn a_missing_tool_comes_with_the_command_that_installs_it() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    assert_eq!(alongside(folder, &["new", "one"]).0, Some(0));
    assert_fails(folder, &["build", "one"], 1, "sh -s -- --target wasm32-wasip2");
    assert_eq!(alongside(folder, &["new", "two", "--python"]).0, Some(0));
    assert_fails(folder, &["build", "two"], 1, "install python");

    // It stands for a compiler that names a folder which is not there.
    std::os::unix::fs::symlink("/bin/echo", folder.join("rustc"))?;
    assert_fails(folder, &["build", "one"], 1, "`rustup target add wasm32-wasip2`");
    Ok(())
}

#[test]
fn what_is_not_one_guest_is_bad_input() -> std::io::Result<()> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    assert_fails(folder, &["build", "absent"], 2, "cannot read absent");
    assert_fails(folder, &["build"], 2, "neither a Rust package nor a Python guest");
    for name in ["a.py", "b.py"] {
        fs::write(folder.join(name), "@alongside.colocated\n")?;
    }
    assert_fails(folder, &["build"], 2, "several Python guests");
    assert_fails(folder, &["build", "a.py", "--output", "a.py"], 2, "name a `.wasm` file");
    Ok(())
}
