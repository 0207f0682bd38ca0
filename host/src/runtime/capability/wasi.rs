//! Wasmtime's WASI 0.2, on which several capabilities build.
//!
//! By itself it gives a guest no files, no network and no environment. Capabilities add to it, and
//! replace those of its functions that would escape a limit.

use wasmtime::component::{Linker, LinkerInstance, ResourceTable, ResourceType};
use wasmtime::{Engine, Result};
use wasmtime_wasi::filesystem::WasiFilesystemCtx;
use wasmtime_wasi::p2::bindings::sockets::instance_network;
use wasmtime_wasi::p2::{DynPollable, Network};
use wasmtime_wasi::sockets::WasiSocketsView;
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};

use super::Duplicate;
use crate::runtime::sandbox::Guest;

/// Files, streams and pollables. Each may hold one of the process's descriptors, so they are few.
pub(crate) const MAX_WASI_HANDLES: usize = 512;

/// The version that Wasmtime defines, which also serves guests built for earlier ones. Under any
/// other, nothing would be replaced; a test of each replacement pins it.
const VERSION: &str = "0.2.12";

pub(crate) struct Wasi {
    context: WasiCtx,
    handles: ResourceTable,
}

impl Wasi {
    pub(super) fn linker(engine: &Engine) -> Result<Linker<Guest>> {
        let mut linker = Linker::new(engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        linker.allow_shadowing(true);
        Ok(linker)
    }

    pub(super) fn builder() -> WasiCtxBuilder {
        let mut builder = WasiCtx::builder();
        builder.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        builder
    }

    pub(super) fn new(mut builder: WasiCtxBuilder) -> Self {
        Self { context: builder.build(), handles: table() }
    }

    #[cfg(feature = "http")]
    pub(super) fn handles(&mut self) -> &mut ResourceTable {
        &mut self.handles
    }

    pub(crate) fn drop_handles(&mut self) {
        self.handles = table();
    }

    pub(crate) fn close_directories(&mut self) {
        *self.context.filesystem() = WasiFilesystemCtx::default();
    }

    /// For the handles that no capability answers for.
    pub(super) fn duplicate(ty: ResourceType) -> Result<Duplicate, &'static str> {
        if ty == ResourceType::host::<Network>() {
            Ok(Box::new(|guest| {
                Ok(instance_network::Host::instance_network(&mut guest.sockets())?.rep())
            }))
        } else if ty == ResourceType::host::<DynPollable>() {
            Err("a timer, or waits for an open file or a response")
        } else {
            Err(
                "an open file or directory, a request, or another of WASI's resources; close that first",
            )
        }
    }
}

fn table() -> ResourceTable {
    let mut handles = ResourceTable::new();
    handles.set_max_capacity(MAX_WASI_HANDLES);
    handles
}

/// Opens an interface, such as `random/random`, to replace some of its functions.
pub(super) fn interface<'a>(
    linker: &'a mut Linker<Guest>,
    name: &str,
) -> Result<LinkerInstance<'a, Guest>> {
    linker.instance(&format!("wasi:{name}@{VERSION}"))
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let Wasi { context, handles } = &mut self.capabilities.wasi;
        WasiCtxView { ctx: context, table: handles }
    }
}
