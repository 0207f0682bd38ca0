//! What stands for `stores` in a host that is built without the feature `object-stores`.

use alongside_protocol::{ErrorKind, Fault};
use wasmtime::Result;
use wasmtime::component::{LinkerInstance, Resource};
use wasmtime_wasi::filesystem::Descriptor;

use crate::runtime::Runtime;
use crate::runtime::capability::Duplicate;
use crate::runtime::sandbox::{Guest, Settings};

#[derive(Default)]
pub(super) struct Stores {}

impl Stores {
    pub(super) fn grant(_: &Runtime, settings: &Settings<'_>) -> Result<Self, Fault> {
        let Some(wanted) = settings.options.store_directories.values().next() else {
            return Ok(Self {});
        };
        let reason = "this host was built without the feature `object-stores`";
        Err(Fault::new(ErrorKind::Denied, format!("cannot open {:?}: {reason}", wanted.url)))
    }
}

pub(super) fn define(_: &mut LinkerInstance<Guest>) -> Result<()> {
    Ok(())
}

pub(super) fn preopens(guest: &mut Guest) -> Result<Vec<(Resource<Descriptor>, String)>> {
    let Stores {} = &guest.capabilities.files.stores;
    Ok(Vec::new())
}

pub(super) fn duplicate(_: &mut Guest, _: &Resource<Descriptor>) -> Option<Duplicate> {
    None
}
