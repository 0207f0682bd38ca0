//! The host's imports. Natively they compile, but nothing calls them.

#[allow(missing_debug_implementations, missing_docs, unreachable_pub)]
mod generated {
    wit_bindgen::generate!({ path: "wit/1.1.0", world: "imports" });
}

pub use generated::alongside::guest::arrays;
#[cfg(target_arch = "wasm32")]
pub(crate) use generated::alongside::guest::device;
