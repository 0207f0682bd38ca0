//! From a component's bytes to something that can be instantiated.

mod accessors;
mod cache;
mod compile;
mod declared;
mod docs;
mod dtypes;
mod exports;
mod interpreter;
mod snapshots;
mod sniff;
mod types;
mod wanted;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};

use alongside_protocol::allocation::OutOfMemory;
use alongside_protocol::sync::Mutex;
use alongside_protocol::{ErrorKind, Exports, Fault, Limits, printable};
use rustc_hash::FxHashMap;
use wasmparser::{Parser, Payload};
use wasmtime::component::{Component, ComponentExportIndex, InstancePre};

pub(crate) use self::accessors::{Accessors, Operation, Uncopyable};
use self::cache::Cache;
pub use self::compile::{compile_for_parent, compile_in_children};
pub(crate) use self::exports::Export;
pub(crate) use self::interpreter::{Interpreter, Program};
pub(crate) use self::wanted::Wanted;
use super::capability::arrays;
use super::engine::{Engine, Engines, Stack, Ticker};
use super::sandbox::{Guest, LoadedPages};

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
    /// How its instances are copied, and the export of each accessor.
    pub(crate) accessors: Result<Arc<(Accessors, Vec<ComponentExportIndex>)>, Uncopyable>,
    pub(crate) loaded_pages: LoadedPages,
    table: Vec<Export>,
    // Last, so that it outlives the code.
    pub(crate) engine: Arc<Engine>,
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
    engines: Engines,
    cache_directory: Option<PathBuf>,
    cache: OnceLock<Option<Cache>>,
    /// Each entry's lock is held while it is compiled, so that a second load waits for the first.
    known: Mutex<FxHashMap<blake3::Hash, Arc<Mutex<Weak<Compiled>>>>>,
}

impl Compiler {
    pub(crate) fn new(engines: Engines, cache_directory: Option<PathBuf>) -> Self {
        Self { engines, cache_directory, cache: OnceLock::new(), known: Mutex::default() }
    }

    /// Compiles a component, unless that has been done. It may block for a long time.
    pub(crate) fn load(
        &self,
        bytes: &[u8],
        limits: &Limits,
        wanted: Wanted<'_>,
    ) -> Result<Arc<Compiled>, Fault> {
        limits.check_component(bytes.len() as u64)?;
        sniff::check(bytes)?;
        let hash = blake3::hash(bytes);
        let entry = {
            let mut known = self.known.lock();
            known
                .retain(|_, entry| Arc::strong_count(entry) > 1 || entry.lock().strong_count() > 0);
            known.entry(hash).or_default().clone()
        };
        let mut entry = wanted.wait_for(|| entry.try_lock())?;
        if let Some(compiled) = entry.upgrade() {
            return Ok(compiled);
        }
        let compiled = catch_unwind(AssertUnwindSafe(|| self.prepare(hash, bytes, wanted)))
            .unwrap_or_else(|_| Err(invalid("the compiler failed on this component")))?;
        let compiled = Arc::new(compiled);
        *entry = Arc::downgrade(&compiled);
        Ok(compiled)
    }

    fn prepare(
        &self,
        hash: blake3::Hash,
        bytes: &[u8],
        wanted: Wanted<'_>,
    ) -> Result<Compiled, Fault> {
        let stack = if Interpreter::is_in(bytes) { Stack::Large } else { Stack::Small };
        let shared = self.engines.get(stack)?;
        let linker = &shared.linker;
        let engine = linker.engine();
        let compile = || compile::compile(engine, shared.layout, bytes, wanted);
        let code = match self.cache.get_or_init(|| Cache::open(self.cache_directory.as_ref()?)) {
            Some(cache) => cache.get_or_compile(engine, hash, wanted, compile)?,
            None => compile()?,
        };
        let (native, accessors) = compile::split(&code)?;
        // SAFETY: it is what this build's compiler made, just now or for the cache, which has
        // checked that only this user can have written it and that it is whole.
        let component = unsafe { load_code(engine, native) }?;
        drop(code);
        let unlinkable = |error: wasmtime::Error| {
            invalid(format!(
                "the component imports something that this host lacks (it offers WASI 0.2 and \
                 alongside:guest@1): {error:#}"
            ))
        };
        let linked = linker.instantiate_pre(&component).map_err(unlinkable)?;
        let ty = linker.substituted_component_type(&component).map_err(unlinkable)?;
        let (interpreter, docs) = (Interpreter::find(&component, bytes), docs::Docs::read(bytes));
        let added: Vec<_> = accessors.iter().flat_map(Accessors::names).collect();
        let (exports, table) =
            exports::read(&component, bytes, &ty, &docs, interpreter.is_some(), &added)?;
        let indices = added.iter().map(|name| component.get_export_index(None, name.as_str()));
        let indices = indices.collect::<Option<_>>().ok_or(Uncopyable::Unknown);
        let accessors = accessors.and_then(|accessors| Ok(Arc::new((accessors, indices?))));
        let knows_narrow_dtypes =
            !ty.imports(engine).any(|(name, _)| arrays::lacks_narrow_dtypes(name));
        let memories = component.resources_required().map_or(1, |needs| needs.num_memories);
        // Thrown exceptions lie in a memory of their own.
        let memories = memories + u32::from(has_exceptions(bytes));
        let exports = Arc::new(exports);
        Ok(Compiled {
            linked,
            exports,
            memories,
            knows_narrow_dtypes,
            interpreter,
            program: None,
            loaded_pages: LoadedPages::default(),
            accessors,
            table,
            engine: shared,
        })
    }
}

/// # Safety
///
/// `code` must be what Wasmtime's compiler made. Wasmtime itself refuses an incompatible engine's.
unsafe fn load_code(engine: &wasmtime::Engine, code: &[u8]) -> Result<Component, Fault> {
    // This takes a lock of Wasmtime's that a forked child needs, so a fork must wait as for a guest.
    let _running = Ticker::of_process().enter();
    // SAFETY: the caller has promised that.
    unsafe { Component::deserialize(engine, code) }.map_err(|error| {
        let is_memory = |cause: &(dyn std::error::Error + 'static)| {
            cause.downcast_ref() == Some(&rustix::io::Errno::NOMEM)
        };
        if error.is::<wasmtime::OutOfMemory>() || error.chain().any(is_memory) {
            return OutOfMemory(code.len()).into();
        }
        invalid(format!("the component is unsupported: {error:#}"))
    })
}

fn has_exceptions(bytes: &[u8]) -> bool {
    let mut payloads = Parser::new(0).parse_all(bytes).map_while(Result::ok);
    payloads.any(|payload| matches!(payload, Payload::TagSection(_)))
}

fn invalid(why: impl AsRef<str>) -> Fault {
    Fault::new(ErrorKind::InvalidComponent, printable(why.as_ref(), 2000))
}
