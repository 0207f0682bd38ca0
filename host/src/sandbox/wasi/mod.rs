//! The WASI functions that are replaced, because Wasmtime's own would escape a limit.

mod files;
mod listings;
mod random;
mod timers;

use wasmtime::Result;
use wasmtime::component::Linker;

pub(super) use self::timers::Due;
use super::guest::Guest;

/// The version that Wasmtime defines, which also serves guests built for earlier ones. Under any
/// other, nothing would be replaced; a test of each replacement pins it.
const VERSION: &str = "0.2.12";

pub(super) fn replace(linker: &mut Linker<Guest>) -> Result<()> {
    let name = |interface| format!("wasi:{interface}@{VERSION}");
    linker.allow_shadowing(true);
    let mut filesystem = linker.instance(&name("filesystem/types"))?;
    files::define(&mut filesystem)?;
    listings::define(&mut filesystem)?;
    random::define_secure(&mut linker.instance(&name("random/random"))?)?;
    random::define_insecure(&mut linker.instance(&name("random/insecure"))?)?;
    timers::define(&mut linker.instance(&name("clocks/monotonic-clock"))?)
}
