//! Limits on a request that has not been sent. With the limit on handles, they bound all of those.

use wasmtime::Result;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::p2::bindings::http::types::{
    HostOutgoingRequest, Method, OutgoingRequest, Scheme,
};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpView};

use crate::runtime::capability::wasi;
use crate::runtime::sandbox::Guest;

/// The most that one write to a body takes. Two can wait to be sent.
pub(super) const MAX_WRITE_BYTES: usize = 32 << 10;

const MAX_HEADERS_BYTES: usize = 64 << 10;
const MAX_PATH_BYTES: usize = 64 << 10;

/// For a method, a scheme or an authority.
const MAX_NAME_BYTES: usize = 1 << 10;

pub(super) fn context() -> WasiHttpCtx {
    let mut context = WasiHttpCtx::new();
    context.set_field_size_limit(MAX_HEADERS_BYTES);
    context
}

/// Makes each of Wasmtime's setters refuse a value that is too long, as it does a malformed one.
macro_rules! setters {
    ($types:ident: $($name:literal => $set:ident($ty:ty), unless $long:pat if $is_long:expr;)*) => {$(
        $types.func_wrap(
            concat!("[method]outgoing-request.", $name),
            |mut store, (request, value): (Resource<OutgoingRequest>, $ty)| match &value {
                $long if $is_long => Ok((Err(()),)),
                _ => Ok((store.data_mut().http().$set(request, value)?,)),
            },
        )?;
    )*};
}

pub(super) fn define(linker: &mut Linker<Guest>) -> Result<()> {
    let mut types = wasi::interface(linker, "http/types")?;
    setters! { types:
        "set-method" => set_method(Method),
            unless Method::Other(name) if name.len() > MAX_NAME_BYTES;
        "set-scheme" => set_scheme(Option<Scheme>),
            unless Some(Scheme::Other(name)) if name.len() > MAX_NAME_BYTES;
        "set-authority" => set_authority(Option<String>),
            unless Some(name) if name.len() > MAX_NAME_BYTES;
        "set-path-with-query" => set_path_with_query(Option<String>),
            unless Some(path) if path.len() > MAX_PATH_BYTES;
    }
    Ok(())
}
