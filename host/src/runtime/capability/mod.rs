//! All that a guest may import.
//!
//! Each capability is one module, which holds its linking, its state and its limits. To add one,
//! implement [`Capability`] in a new module, and add a line to the list below. Its host functions
//! find its state in `store.data().capabilities`.

pub(crate) mod arrays;
mod clocks;
mod device;
mod environment;
pub(crate) mod files;
#[cfg_attr(not(feature = "http"), path = "no_http.rs")]
pub(crate) mod http;
#[cfg(any(feature = "http", feature = "object-stores"))]
mod network;
pub(crate) mod origins;
mod random;
pub(crate) mod stdio;
pub(crate) mod wasi;

use alongside_protocol::Fault;
use wasmtime::Engine;
use wasmtime::component::{Linker, ResourceType};
use wasmtime_wasi::WasiCtxBuilder;

use self::wasi::Wasi;
use super::Runtime;
use super::sandbox::{Guest, Settings};

/// One thing that guests can use. A value of the type is its state in one sandbox.
trait Capability: Sized {
    /// Defines its imports, once for an engine. WASI is there already, and parts of it may be replaced.
    fn link(_linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        Ok(())
    }

    /// Gives it to a new sandbox. After a `Limit` or `OutOfMemory` error, this is tried again when a
    /// dropped object has given its room back.
    fn grant(grant: &mut Grant<'_>) -> Result<Self, Fault>;

    /// How to give a fork what one of the guest's handles points to, if that is this capability's.
    /// The error names a thing that cannot be copied. So can no handle that none answers for.
    fn duplicate(
        _guest: &mut Guest,
        _ty: ResourceType,
        _representation: u32,
    ) -> Option<Result<Duplicate, &'static str>> {
        None
    }
}

/// Makes what a handle pointed to in another sandbox, and gives its representation there.
pub(crate) type Duplicate = Box<dyn Fn(&mut Guest) -> wasmtime::Result<u32> + Send + Sync>;

/// What a capability may consult and set up as it is given to a sandbox.
struct Grant<'a> {
    runtime: &'a Runtime,
    settings: &'a Settings<'a>,
    wasi: WasiCtxBuilder,
}

macro_rules! capabilities {
    ($($name:ident: $capability:ty,)*) => {
        /// The state of each capability in one sandbox.
        #[allow(dead_code, reason = "some have no state, or keep it only to drop it")]
        pub(crate) struct Capabilities {
            // First, so that its files are closed before the room for them is given back.
            pub(crate) wasi: Wasi,
            $(pub(crate) $name: $capability,)*
        }

        impl Capabilities {
            pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
                let mut linker = Wasi::linker(engine)?;
                $(<$capability>::link(&mut linker)?;)*
                Ok(linker)
            }

            pub(crate) fn grant(runtime: &Runtime, settings: &Settings<'_>) -> Result<Self, Fault> {
                let mut grant = Grant { runtime, settings, wasi: Wasi::builder() };
                Ok(Self {
                    $($name: <$capability>::grant(&mut grant)?,)*
                    wasi: Wasi::new(grant.wasi),
                })
            }

            pub(crate) fn duplicate(
                guest: &mut Guest,
                ty: ResourceType,
                representation: u32,
            ) -> Result<Duplicate, &'static str> {
                None$(.or_else(|| <$capability>::duplicate(guest, ty, representation)))*
                    .unwrap_or_else(|| Wasi::duplicate(ty))
            }
        }
    };
}

capabilities! {
    arrays: arrays::Arrays,
    clocks: clocks::Clocks,
    device: device::DeviceInfo,
    environment: environment::Environment,
    files: files::Files,
    http: http::Http,
    random: random::Random,
    stdio: stdio::Stdio,
}
