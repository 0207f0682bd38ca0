//! Compiling components, and running guest code in sandboxes.
//!
//! | Module | Holds |
//! |---|---|
//! | `engine` | Wasmtime's settings, its pool of instances, and the ticker that makes guests yield |
//! | `component` | compiling and caching a component, and reading its exports |
//! | `sandbox` | one instance: starting, calling and forking it under its limits, and lifting and lowering values |
//! | `capability` | all that a guest may import, one module for each subject |
//!
//! Nothing here knows of sessions, queues or threads. A [`Sandbox`] is made from plain [`Settings`],
//! and its methods are futures that any thread may poll.

mod cancel;
mod capability;
mod component;
mod engine;
mod sandbox;

use std::path::PathBuf;
use std::sync::Arc;

use alongside_protocol::{Fault, Limits};

pub(crate) use self::cancel::CancelToken;
pub(crate) use self::capability::arrays::{GuestTensor, Source, TensorArgument};
pub use self::capability::files::Allowed;
use self::capability::files::Directories;
use self::capability::origins::Origins;
use self::component::Compiler;
pub(crate) use self::component::{Compiled, Export, Wanted};
pub use self::component::{compile_for_parent, compile_in_children};
use self::engine::Engines;
pub(crate) use self::engine::Ticker;
pub use self::engine::behind_trap_handler;
pub(crate) use self::sandbox::{CallOutput, Family, Invocation, Sandbox, Settings, Spares};
use crate::limits::{Budget, Charge, Scope};

/// What all of one host's sandboxes share.
pub(crate) struct Runtime {
    pub(crate) limits: Limits,
    ticker: &'static Ticker,
    compiler: Compiler,
    pub(crate) spares: Arc<Spares>,
    directories: Directories,
    #[cfg(feature = "object-stores")]
    buckets: capability::files::Buckets,
    origins: Origins,
    #[cfg(feature = "http")]
    http_client: Arc<capability::http::Client>,
    instances: Arc<Budget>,
    guest_memory: Arc<Budget>,
    _device_mappings: Charge,
}

impl Runtime {
    pub(crate) fn new(
        devices: usize,
        limits: Limits,
        cache_directory: Option<PathBuf>,
        allowed: Option<Allowed>,
    ) -> Result<Self, Fault> {
        // First, so that a new pool is made only as large as what they leave can fill.
        let _device_mappings = engine::reserve_devices(devices)?;
        Ok(Self {
            limits,
            _device_mappings,
            compiler: Compiler::new(Engines::new(limits.instances), cache_directory),
            ticker: Ticker::of_process(),
            spares: Spares::new(limits.guest_memory_bytes / 8),
            directories: Directories::new(allowed.as_ref())?,
            #[cfg(feature = "object-stores")]
            buckets: Default::default(),
            origins: Origins::new(allowed.as_ref().map(|allowed| &*allowed.http))?,
            #[cfg(feature = "http")]
            http_client: Arc::default(),
            instances: Budget::new(Scope::Instances, limits.instances.into()),
            guest_memory: Budget::new(Scope::AllGuests, limits.guest_memory_bytes),
        })
    }

    /// Compiles a component, unless that has been done. It may block for a long time.
    pub(crate) fn compile(&self, bytes: &[u8], wanted: Wanted<'_>) -> Result<Arc<Compiled>, Fault> {
        self.compiler.load(bytes, &self.limits, wanted)
    }

    /// A budget for one instance's memory, which counts towards that of all guests.
    pub(crate) fn memory_budget(&self, limit_bytes: u64) -> Arc<Budget> {
        self.guest_memory.child(Scope::OneGuest, limit_bytes)
    }

    pub(crate) fn guest_memory_bytes(&self) -> u64 {
        self.guest_memory.used()
    }

    pub(crate) fn ticker(&self) -> &Ticker {
        self.ticker
    }
}
