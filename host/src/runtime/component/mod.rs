//! From a component's bytes to something that can be instantiated.

mod cache;
mod declared;
mod docs;
mod dtypes;
mod exports;
mod interpreter;
mod snapshots;
mod sniff;
mod types;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};

use alongside_protocol::{ErrorKind, Exports, Fault, Limits, printable};
use bytesize::ByteSize;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use wasmtime::component::{Component, InstancePre};

use self::cache::Cache;
pub(crate) use self::exports::Export;
pub(crate) use self::interpreter::{Interpreter, Program};
use super::capability::arrays;
use super::engine::Engine;
use super::sandbox::Guest;

/// A compiled and linked component.
pub(crate) struct Compiled {
    pub(crate) linked: InstancePre<Guest>,
    pub(crate) exports: Arc<Exports>,
    /// How many linear memories an instance has.
    pub(crate) memories: u32,
    /// Whether it can be given tensors of the float8 and 4-bit dtypes.
    knows_narrow_dtypes: bool,
    /// How its functions are called, if it is a Python guest.
    pub(crate) interpreter: Option<Interpreter>,
    /// What the interpreter runs, unless that is built in.
    pub(crate) program: Option<Program>,
    table: Vec<Export>,
}

impl Compiled {
    pub(crate) fn export(&self, index: usize) -> Result<&Export, Fault> {
        self.table.get(index).ok_or_else(|| {
            Fault::new(
                ErrorKind::InvalidArgument,
                format!("the component has no function number {index}"),
            )
        })
    }
}

/// Compiles each of a host's components once, and remembers it for as long as anything uses it.
pub(crate) struct Compiler {
    engine: Arc<Engine>,
    cache_directory: Option<PathBuf>,
    cache: OnceLock<Option<Cache>>,
    /// Each entry's lock is held while it is compiled, so that a second load waits for the first.
    known: Mutex<FxHashMap<blake3::Hash, Arc<Mutex<Weak<Compiled>>>>>,
}

impl Compiler {
    pub(crate) fn new(engine: Arc<Engine>, cache_directory: Option<PathBuf>) -> Self {
        Self { engine, cache_directory, cache: OnceLock::new(), known: Mutex::default() }
    }

    /// Compiles a component, unless that has been done. It may block for a long time.
    pub(crate) fn load(&self, bytes: &[u8], limits: &Limits) -> Result<Arc<Compiled>, Fault> {
        limits.check_component(bytes.len() as u64)?;
        sniff::check(bytes)?;
        let hash = blake3::hash(bytes);
        let entry = {
            let mut known = self.known.lock();
            known
                .retain(|_, entry| Arc::strong_count(entry) > 1 || entry.lock().strong_count() > 0);
            known.entry(hash).or_default().clone()
        };
        let mut entry = entry.lock();
        if let Some(compiled) = entry.upgrade() {
            return Ok(compiled);
        }
        let compiled = catch_unwind(AssertUnwindSafe(|| self.prepare(hash, bytes)))
            .unwrap_or_else(|_| Err(invalid("the compiler failed on this component")))?;
        let compiled = Arc::new(compiled);
        *entry = Arc::downgrade(&compiled);
        Ok(compiled)
    }

    fn prepare(&self, hash: blake3::Hash, bytes: &[u8]) -> Result<Compiled, Fault> {
        let Engine { wasmtime, linker, .. } = &*self.engine;
        let cache =
            self.cache.get_or_init(|| Cache::open(self.cache_directory.as_ref()?, wasmtime));
        let component = match cache {
            Some(cache) => cache.get_or_compile(hash, || compile(wasmtime, bytes))?,
            None => compile(wasmtime, bytes)?,
        };
        let unlinkable = |error: wasmtime::Error| {
            invalid(format!(
                "the component imports something that this host lacks (it offers WASI 0.2 and \
                 alongside:guest@1): {error:#}"
            ))
        };
        let linked = linker.instantiate_pre(&component).map_err(unlinkable)?;
        let ty = linker.substituted_component_type(&component).map_err(unlinkable)?;
        let (interpreter, docs) = (Interpreter::find(&component, bytes), docs::Docs::read(bytes));
        let (exports, table) = exports::read(&component, bytes, &ty, &docs, interpreter.is_some())?;
        let knows_narrow_dtypes =
            !ty.imports(wasmtime).any(|(name, _)| arrays::lacks_narrow_dtypes(name));
        let memories = component.resources_required().map_or(1, |needs| needs.num_memories);
        let exports = Arc::new(exports);
        Ok(Compiled {
            linked,
            exports,
            memories,
            knows_narrow_dtypes,
            interpreter,
            program: None,
            table,
        })
    }
}

fn compile(engine: &wasmtime::Engine, bytes: &[u8]) -> Result<Component, Fault> {
    // Threads of its own, so that they can give way to calls and a forked child can have some too.
    let threads = rayon::ThreadPoolBuilder::new()
        .thread_name(|_| "alongside-compile".into())
        .start_handler(|_| lower_priority())
        .build()
        .map_err(|error| {
            Fault::new(ErrorKind::Limit, format!("cannot start the compiler: {error}"))
        })?;
    threads.install(|| Component::from_binary(engine, bytes)).map_err(|error| {
        let size = ByteSize(bytes.len() as u64);
        invalid(format!("the component ({size}) is truncated, corrupt or unsupported: {error:#}"))
    })
}

/// Lowers this thread's priority, where a thread has one of its own.
fn lower_priority() {
    if cfg!(target_os = "linux") {
        _ = rustix::process::nice(5);
    }
}

fn invalid(why: impl AsRef<str>) -> Fault {
    Fault::new(ErrorKind::InvalidComponent, printable(why.as_ref(), 2000))
}
