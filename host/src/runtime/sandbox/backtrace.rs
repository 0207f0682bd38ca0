//! A guest's stack, as text.

use alongside_protocol::printable;
use wasmtime::{FrameInfo, WasmBacktrace};

const MAX_NAME_CHARS: usize = 300;

/// How Rust gets from a panic, or a failed allocation, to the trap. It is the same every time.
const ABORTING: &[&str] = &[
    "__rustc::",
    "alloc::alloc::handle_alloc_error",
    "core::panicking::",
    "std::alloc::rust_oom",
    "std::panicking::",
    "std::process::abort",
    "std::sys::",
];

/// A frame to a line, innermost first, from where the guest went wrong.
pub(super) fn describe(trace: &WasmBacktrace) -> String {
    let names: Vec<_> = trace.frames().iter().map(name).collect();
    let aborting =
        |name: &String| name == "abort" || ABORTING.iter().any(|prefix| name.starts_with(prefix));
    let own = &names[names.iter().position(|name| !aborting(name)).unwrap_or(0)..];
    let line = |(depth, run): (usize, &[String])| match run.len() {
        1 => format!("{depth:>4}: {}", run[0]),
        _ => format!("{depth:>4}: {} (recursing)", run[0]),
    };
    own.chunk_by(String::eq).enumerate().map(line).collect::<Vec<_>>().join("\n")
}

fn name(frame: &FrameInfo) -> String {
    match frame.func_name() {
        Some(name) => printable(&format!("{:#}", rustc_demangle::demangle(name)), MAX_NAME_CHARS),
        None => format!("<function {}>", frame.func_index()),
    }
}
