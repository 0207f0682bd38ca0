//! Telling a component that is sound, but uses a feature that is off, from one that is corrupt.

use alongside_protocol::Fault;
use wasmparser::{Validator, WasmFeatures};
use wasmtime::Engine;

use super::invalid;

const NAMES: &[(WasmFeatures, &str)] = &[
    (WasmFeatures::THREADS, "threads"),
    (WasmFeatures::MEMORY64, "64-bit memory"),
    (WasmFeatures::GC, "garbage-collected types"),
    (WasmFeatures::LEGACY_EXCEPTIONS, "legacy exceptions"),
    (WasmFeatures::CM_ASYNC, "async components"),
];

/// The failure for a component that would be valid with more features than the engine has.
pub(super) fn refusal(engine: &Engine, bytes: &[u8]) -> Option<Fault> {
    let valid = |features| Validator::new_with_features(features).validate_all(bytes).is_ok();
    let (enabled, mut needed) = (engine.get_wasm_features(), WasmFeatures::all());
    if !valid(needed) || valid(enabled) {
        return None;
    }
    for feature in needed.difference(enabled).iter() {
        if valid(needed.difference(feature)) {
            needed.remove(feature);
        }
    }
    let name = |(flag, feature): (&str, WasmFeatures)| {
        let known = NAMES.iter().find(|(known, _)| *known == feature);
        known.map_or_else(|| flag.to_lowercase().replace('_', " "), |(_, name)| (*name).to_owned())
    };
    let names: Vec<_> = needed.difference(enabled).iter_names().map(name).collect();
    let advice = match needed.contains(WasmFeatures::LEGACY_EXCEPTIONS) {
        true => {
            "build it with the standard exceptions (`-mllvm -wasm-use-legacy-eh=false` in Clang)"
        }
        false => "build it without",
    };
    Some(invalid(format!(
        "the component uses features of WebAssembly that are off in this host: {}; {advice}",
        names.join(", ")
    )))
}
