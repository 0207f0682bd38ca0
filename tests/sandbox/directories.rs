//! Directories that a guest is given, and those that a host allows.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use alongside::ErrorKind::*;
use alongside::{Object, Options, Result};
use alongside_host::Allowed;
use tempfile::TempDir;
use testkit::Rig;

use crate::deed::Deed;
use crate::expect::fails;
use crate::guests::{attempt, unruly};

const REFUSED: &str = "not permitted";

/// Folders that each hold a `file` with the folder's name in it, and links between them.
struct Tree(TempDir);

impl Tree {
    fn new() -> Self {
        let tree = Self(tempfile::tempdir().expect("there is a temporary folder"));
        for folder in ["open", "open/inner", "open-not", "scratch", "secret"] {
            fs::create_dir(tree.at(folder)).expect("a folder is made");
            fs::write(tree.at(folder).join("file"), folder).expect("a file is made");
        }
        for (link, target) in [
            ("open/within", "inner".into()),
            ("open/out", "../secret".into()),
            ("open/absolute", tree.at("secret")),
            ("open/dangling", "../secret/missing".into()),
            ("scratch/open", "../open".into()),
            ("shortcut", "open".into()),
        ] {
            symlink::<PathBuf, _>(target, tree.at(link)).expect("a link is made");
        }
        tree
    }

    fn at(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn contents(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.at(path)).ok()
    }

    /// A host that allows reading `open` and writing `scratch`.
    fn strict_rig(&self) -> Rig {
        let allowed = Allowed {
            read: vec![self.at("open")],
            write: vec![self.at("scratch")],
            http: Vec::new(),
        };
        Rig::configured(1, |config| config.allowed = Some(allowed))
    }

    fn reader(&self, rig: &Rig, path: &str) -> Object {
        unruly(rig, Options::new().read_dir("/data", self.at(path)))
    }

    fn writer(&self, rig: &Rig, path: &str) -> Object {
        unruly(rig, Options::new().write_dir("/data", self.at(path)))
    }
}

fn read(object: &Object, path: &str) -> Result<String> {
    attempt(object, Deed::ReadFile(format!("/data/{path}")))
}

fn write(object: &Object, path: &str) -> Result<String> {
    attempt(object, Deed::WriteFile(format!("/data/{path}")))
}

#[test]
fn a_read_only_directory_is_read_and_never_changed() {
    let (rig, tree) = (Rig::new(1), Tree::new());
    let object = tree.reader(&rig, "open");
    assert_eq!(read(&object, "file").unwrap(), "open");
    fails(write(&object, "file"), GuestError, REFUSED);
    fails(write(&object, "new"), GuestError, REFUSED);
    fails(object.call::<()>("symlink", ("file", "/data/new")).wait(), GuestError, REFUSED);
    assert_eq!(
        [tree.contents("open/file"), tree.contents("open/new")],
        [Some("open".into()), None]
    );
}

#[test]
fn a_directory_is_listed_and_a_listing_that_was_closed_takes_no_memory() {
    let (rig, tree) = (Rig::new(1), Tree::new());
    let object = tree.reader(&rig, "open");
    let list = |path| attempt(&object, Deed::List(path));
    assert_eq!(list("/data").unwrap(), "absolute,dangling,file,inner,out,within");
    let before = rig.usage().unwrap();
    assert_eq!(list("/data/inner").unwrap(), "file");
    fails(list("/data/file"), GuestError, "Not a directory");
    assert_eq!(rig.usage().unwrap(), before);
}

#[test]
fn a_writable_directory_is_written() {
    let (rig, tree) = (Rig::new(1), Tree::new());
    write(&tree.writer(&rig, "open"), "inner/new").unwrap();
    assert_eq!(tree.contents("open/inner/new").unwrap(), "written");
}

#[test]
fn dots_and_links_lead_anywhere_inside_a_directory_and_nowhere_outside() {
    let (rig, tree) = (Rig::new(1), Tree::new());
    let object = tree.writer(&rig, "open");
    assert_eq!(read(&object, "inner/../file").unwrap(), "open");
    assert_eq!(read(&object, "within/file").unwrap(), "open/inner");

    object.call::<()>("symlink", ("../secret", "/data/own")).wait().unwrap();
    for way_out in ["../secret", "inner/../../secret", "out", "absolute", "own"] {
        fails(read(&object, &format!("{way_out}/file")), GuestError, REFUSED);
        fails(write(&object, &format!("{way_out}/file")), GuestError, REFUSED);
    }
    fails(write(&object, "dangling"), GuestError, REFUSED);
    assert_eq!(tree.contents("secret/file").unwrap(), "secret");
    assert_eq!(tree.contents("secret/missing"), None);
}

#[test]
fn a_host_grants_directories_at_and_beneath_those_that_it_allows() {
    let tree = Tree::new();
    let rig = tree.strict_rig();
    for (path, folder) in [
        ("open", "open"),
        ("open/inner", "open/inner"),
        ("open/inner/..", "open"),
        ("open/within", "open/inner"),
        ("shortcut", "open"),
        ("scratch", "scratch"),
    ] {
        assert_eq!(read(&tree.reader(&rig, path), "file").unwrap(), folder);
    }
    write(&tree.writer(&rig, "scratch"), "new").unwrap();
    assert_eq!(tree.contents("scratch/new").unwrap(), "written");
}

#[test]
fn any_other_directory_is_denied_however_its_path_is_spelt_and_whether_or_not_it_exists() {
    let tree = Tree::new();
    let rig = tree.strict_rig();
    let existing = ["secret", "open-not", "open/..", "open/../secret", "open/out", "open/absolute"];
    for path in existing.into_iter().chain(["missing", "open/../missing", "open/dangling"]) {
        fails(read(&tree.reader(&rig, path), "file"), Denied, "for reading");
    }
    rig.assert_empties();
}

#[test]
fn a_directory_that_is_allowed_for_reading_is_denied_for_writing() {
    let tree = Tree::new();
    let rig = tree.strict_rig();
    for path in ["open", "scratch/open", "scratch/../open"] {
        fails(write(&tree.writer(&rig, path), "new"), Denied, "for writing");
    }
}

#[test]
fn a_directory_that_became_a_link_after_its_object_was_created_is_denied() {
    let tree = Tree::new();
    let rig = tree.strict_rig();
    let object = tree.reader(&rig, "open/inner");
    fs::remove_dir_all(tree.at("open/inner")).unwrap();
    symlink("../secret", tree.at("open/inner")).unwrap();
    let error = fails(read(&object, "file"), Denied, "does not allow");
    assert!(error.message().contains("for reading; start the host with `--allow-read`"));
}

#[test]
fn a_missing_directory_is_named_and_poisons_nothing() {
    let tree = Tree::new();
    for (rig, path) in [(Rig::new(1), "open/late"), (tree.strict_rig(), "open/later")] {
        let object = tree.reader(&rig, path);
        fails(read(&object, "file"), InvalidArgument, path);
        fs::create_dir(tree.at(path)).unwrap();
        fs::write(tree.at(path).join("file"), "here").unwrap();
        assert_eq!(read(&object, "file").unwrap(), "here");
    }
}
