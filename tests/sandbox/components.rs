//! Loading what is not a sound component, and compiling beside calls.

use std::fs;
use std::pin::pin;
use std::time::Duration;

use alongside::ErrorKind::*;
use alongside::{Options, Value};
use testkit::{Rig, fixture};

use crate::expect::{fails, is_waiting};
use crate::guests::{FIRST, function, run, tiny};
use crate::seeded::Seeded;

fn uncached() -> Rig {
    Rig::configured(1, |config| config.cache_directory = None)
}

#[test]
fn a_file_that_is_no_component_is_named_for_what_it_is() {
    let rig = Rig::new(1);
    for (bytes, text) in [
        (wat::parse_str("(module)").unwrap(), "a core WebAssembly module"),
        (b"\x7fELF\x02\x01\x01\0".to_vec(), "a native ELF file"),
        (b"(component)".to_vec(), "WebAssembly text"),
        (b"\0asm\x0d".to_vec(), "truncated"),
        (b"hello".to_vec(), "not WebAssembly"),
        (Vec::new(), "an empty file"),
    ] {
        fails(rig.load_bytes(bytes), InvalidComponent, text);
    }
    rig.assert_empties();
}

#[test]
fn a_missing_import_is_named() {
    let text = r#"(component (import "acme:gpu/launch" (instance (export "go" (func)))))"#;
    let loaded = Rig::new(1).load_bytes(wat::parse_str(text).unwrap());
    fails(loaded, InvalidComponent, "acme:gpu/launch");
}

#[test]
fn a_component_with_the_imports_of_jco_runs_without_being_given_anything() {
    let bytes = wat::parse_str(include_str!("jco_imports.wat")).unwrap();
    assert_eq!(run(&Rig::new(1), Options::new(), bytes).unwrap(), 7);
}

#[test]
fn a_truncated_component_is_invalid() {
    let (rig, whole) = (uncached(), fs::read(fixture("counter")).unwrap());
    for length in (1..8).map(|part| whole.len() * part / 8).chain([9, whole.len() - 1]) {
        fails(rig.load_bytes(whole[..length].to_vec()), InvalidComponent, "truncated");
    }
}

#[test]
fn a_corrupt_component_is_invalid_or_runs_in_its_sandbox() {
    let rig = uncached();
    let items = r#"(memory 1) (table 2 funcref) (data (i32.const 0) "\07") (elem (i32.const 0) 0)"#;
    let whole = tiny(items, "(loop (br_if 0 (i32.const 0))) (i32.load (i32.const 0))");
    let options = Options::new().timeout(Duration::from_millis(100));
    let (mut random, mut refused) = (Seeded(1), 0);
    for _ in 0..400 {
        let mut bytes = whole.clone();
        bytes[random.below(whole.len())] ^= 1 << random.below(8);
        let component = match rig.load_bytes(bytes) {
            Ok(component) => component.with_options(options.clone()),
            Err(error) => {
                assert_eq!(error.kind(), InvalidComponent, "{error}");
                assert!(!error.message().contains("the compiler failed"), "{error}");
                refused += 1;
                continue;
            }
        };
        let outcome =
            component.function("run").and_then(|it| it.on(FIRST).call::<Value>(()).wait());
        if let Err(error) = outcome {
            assert!(matches!(error.kind(), InvalidArgument | Trap | Timeout), "{error:?}");
            assert!(!error.message().contains("the runtime failed"), "{error}");
        }
    }
    assert!((100..400).contains(&refused), "{refused} were refused");
    assert_eq!(run(&rig, Options::new(), whole).unwrap(), 7);
    rig.assert_empties();
}

#[test]
fn calls_are_answered_while_a_component_compiles() {
    let rig = uncached();
    let seven = function(&rig.load_bytes(tiny("", "i32.const 7")).unwrap(), "run");
    let mut loading = pin!(rig.load_async(fixture("counter")));
    let mut answered_meanwhile = 0;
    while is_waiting(loading.as_mut()) {
        assert_eq!(seven.call::<i32>(()).submit().unwrap().wait().unwrap(), 7);
        answered_meanwhile += 1;
    }
    // A call that had to wait for the compiler would be the last.
    assert!(answered_meanwhile > 10, "only {answered_meanwhile} calls were answered");
}

#[test]
fn where_no_child_can_compile_a_costly_function_is_refused_beforehand() {
    let rig = uncached();
    let blocks = "(loop (br_if 0 (i32.const 0)))".repeat(2000);
    let in_locals = format!("(local {}) {blocks} i32.const 7", "i32 ".repeat(2000));
    let on_the_stack =
        format!("{} {blocks} {}", "i32.const 7 ".repeat(2000), "i32.or ".repeat(1999));
    for body in [in_locals, on_the_stack] {
        fails(rig.load_bytes(tiny("", &body)), Limit, "blocks times values in one function");
    }
    assert_eq!(run(&rig, Options::new(), tiny("", &format!("{blocks} i32.const 7"))).unwrap(), 7);
}
