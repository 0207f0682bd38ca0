//! Saying what a file is, when it is not a component.

use alongside_protocol::Fault;
use wasmparser::Parser;

use super::invalid;

const WELL_KNOWN: &[(&[u8], &str)] = &[
    (b"\x7fELF", "a native ELF file"),
    (b"\xcf\xfa\xed\xfe", "a native Mach-O file"),
    (b"\xca\xfe\xba\xbe", "a native Mach-O file"),
    (b"MZ", "a native Windows file"),
    (b"!<arch>", "a native static library"),
    (b"\x1f\x8b", "a gzip file"),
    (b"PK\x03\x04", "a zip file"),
    (b"\x93NUMPY", "a NumPy array"),
    (b"version https://git-lfs", "a Git LFS pointer"),
    (b"(component", "WebAssembly text"),
    (b"(module", "WebAssembly text"),
];

pub(super) fn check(bytes: &[u8]) -> Result<(), Fault> {
    let what = if Parser::is_component(bytes) {
        return Ok(());
    } else if Parser::is_core_wasm(bytes) {
        "a core WebAssembly module"
    } else if bytes.is_empty() {
        "an empty file"
    } else if bytes.starts_with(b"\0asm") {
        "WebAssembly that is truncated or of an unknown version"
    } else {
        let known = WELL_KNOWN.iter().find(|(magic, _)| bytes.starts_with(magic));
        known.map_or("not WebAssembly", |(_, what)| what)
    };
    Err(invalid(format!(
        "this is {what}; a component is needed, as Rust builds with --target wasm32-wasip2"
    )))
}
