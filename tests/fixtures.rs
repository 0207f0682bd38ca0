//! The compiled guests in tests/fixtures are those of today's sources.
//!
//! Toolchains differ in the bytes that they emit, so a fixture is judged by the hashes that
//! scripts/build-fixtures recorded beside it, and is never rebuilt to compare.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use sha2::{Digest, Sha256};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// What every guest is built from, beside its own directory. The script has the same list.
const COMMON_SOURCES: [&str; 5] = [
    "wit",
    "examples/guests/Cargo.toml",
    "examples/guests/Cargo.lock",
    "examples/guests/.cargo/config.toml",
    "scripts/build-fixtures",
];

#[test]
fn every_fixture_was_built_from_todays_sources() -> io::Result<()> {
    let faults = faults(Path::new(ROOT))?;
    assert!(
        faults.is_empty(),
        "the fixtures are out of date:\n  {}\nrun scripts/build-fixtures, and commit tests/fixtures",
        faults.join("\n  ")
    );
    Ok(())
}

#[test]
fn any_change_to_a_source_or_fixture_is_noticed() -> io::Result<()> {
    let write = Some("new");
    for (path, contents, expected) in [
        ("tests/guests/toy/src/lib.rs", write, &["toy: tests/guests/toy/src/lib.rs changed"][..]),
        ("guest-sdk/src/lib.rs", write, &["toy: guest-sdk/src/lib.rs changed"]),
        ("wit/more.wit", write, &["toy: wit/more.wit was added"]),
        ("wit/world.wit", None, &["toy: wit/world.wit was removed"]),
        ("tests/fixtures/toy.wasm", write, &["toy: tests/fixtures/toy.wasm changed"]),
        ("tests/fixtures/toy.wasm", None, &["toy: tests/fixtures/toy.wasm was removed"]),
        ("tests/fixtures/toy.sha256", None, &["toy: it was never built"]),
        ("tests/fixtures/stray.wasm", write, &["stray: no guest builds it, so delete it"]),
        ("guest-sdk/tests/more.rs", write, &[]),
        ("guest-sdk/README.md", write, &[]),
    ] {
        let root = toy_repository()?;
        match contents {
            Some(contents) => create(&root.path().join(path), contents)?,
            None => fs::remove_file(root.path().join(path))?,
        }
        assert_eq!(faults(root.path())?, expected, "after touching {path}");
    }
    Ok(())
}

/// One guest, with a fixture that is up to date.
fn toy_repository() -> io::Result<tempfile::TempDir> {
    let root = tempfile::tempdir()?;
    let mut record = String::new();
    for path in [
        "guest-sdk/src/lib.rs",
        "tests/fixtures/toy.wasm",
        "tests/guests/toy/Cargo.toml",
        "tests/guests/toy/src/lib.rs",
        "wit/world.wit",
    ] {
        create(&root.path().join(path), "alongside-guest")?;
        record += &format!("{}  {path}\n", hash(&root.path().join(path))?);
    }
    create(&root.path().join("tests/fixtures/toy.sha256"), &record)?;
    Ok(root)
}

fn create(path: &Path, contents: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, contents)
}

fn faults(root: &Path) -> io::Result<Vec<String>> {
    let mut faults = Vec::new();
    let mut guests = BTreeSet::new();
    for parent in ["examples/guests", "tests/guests"] {
        for name in entries(&root.join(parent))? {
            let directory = format!("{parent}/{name}");
            if root.join(&directory).join("Cargo.toml").is_file() {
                let changes = changes(root, &name, &directory)?;
                faults.extend(changes.iter().map(|change| format!("{name}: {change}")));
                guests.insert(name);
            }
        }
    }
    for file in entries(&root.join("tests/fixtures"))? {
        if let Some(name) = file.strip_suffix(".wasm").filter(|name| !guests.contains(*name)) {
            faults.push(format!("{name}: no guest builds it, so delete it"));
        }
    }
    Ok(faults)
}

/// How the guest in `directory` differs from its record.
fn changes(root: &Path, name: &str, directory: &str) -> io::Result<Vec<String>> {
    let record = match fs::read_to_string(root.join(format!("tests/fixtures/{name}.sha256"))) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Ok(vec!["it was never built".to_owned()]);
        }
        record => record?,
    };
    let lines = record.lines().filter_map(|line| line.split_once("  "));
    let mut recorded: BTreeMap<_, _> = lines.map(|(hash, path)| (path, hash)).collect();

    let manifest = fs::read_to_string(root.join(directory).join("Cargo.toml"))?;
    let sdk = manifest.contains("alongside-guest").then_some("guest-sdk");
    let mut files = Vec::new();
    for path in COMMON_SOURCES.into_iter().chain([directory]).chain(sdk) {
        collect_sources(root, path, &mut files)?;
    }
    let fixture = format!("tests/fixtures/{name}.wasm");
    files.extend(root.join(&fixture).is_file().then_some(fixture));

    let mut changes = Vec::new();
    for file in files {
        match recorded.remove(file.as_str()) {
            None => changes.push(format!("{file} was added")),
            Some(old) if old != hash(&root.join(&file))? => changes.push(format!("{file} changed")),
            Some(_) => {}
        }
    }
    changes.extend(recorded.keys().map(|file| format!("{file} was removed")));
    Ok(changes)
}

fn collect_sources(root: &Path, path: &str, files: &mut Vec<String>) -> io::Result<()> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let full = root.join(path);
    // The only links are those that lead the SDK to wit/.
    if full.is_symlink() || ["tests", "tests.rs", "target"].contains(&name) {
        return Ok(());
    }
    let is_source = [".rs", ".wit", ".toml"].iter().any(|suffix| name.ends_with(suffix))
        || ["Cargo.lock", "build-fixtures"].contains(&name);
    if full.is_file() && is_source {
        files.push(path.to_owned());
    }
    for entry in entries(&full)? {
        collect_sources(root, &format!("{path}/{entry}"), files)?;
    }
    Ok(())
}

/// The names in a directory, and none for anything else.
fn entries(path: &Path) -> io::Result<BTreeSet<String>> {
    if !path.is_dir() {
        return Ok(BTreeSet::new());
    }
    let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    fs::read_dir(path)?.map(|entry| entry.map(name)).collect()
}

fn hash(path: &Path) -> io::Result<String> {
    Ok(format!("{:x}", Sha256::digest(fs::read(path)?)))
}
