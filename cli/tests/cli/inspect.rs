//! `alongside inspect`.

use crate::rig::{Ran, alongside, finish};

fn inspect(component: &str) -> Ran {
    finish(&mut alongside(&["inspect", component]))
}

#[test]
fn an_sdk_guest_shows_its_docs_and_not_its_interface() {
    let ran = inspect("example:moments").exits(0).prints("\nclass moments {\n");
    let ran = ran.prints("    /// How many rows there have been.\n    count() -> u64;\n");
    assert!(!ran.stdout.contains("local:component"), "{ran:?}");
}

#[test]
fn interfaces_types_and_obstacles_are_shown() {
    inspect("tests/fixtures/plain.wasm")
        .exits(0)
        .prints("greet(name: string) -> string;")
        .prints("interface example:plain/left@1.2.3 {\n")
        .prints("static currency() -> string;")
        .prints("    record point {\n        x: s32,\n")
        .prints("line(tuple<point, point>),")
        .prints("flags permissions {")
        .prints("// Cannot be called: its parameter `receipt` holds")
        .prints("// Cannot be called: the class has no constructor.");
}

#[test]
fn an_empty_component_and_a_core_module_are_called_what_they_are() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let of = |text| {
        std::fs::write(&file, wat::parse_str(text).unwrap()).unwrap();
        inspect(file.path().to_str().unwrap())
    };
    of("(component)").exits(0).prints("exports no classes");
    of("(module)").exits(2).says("core");
}
