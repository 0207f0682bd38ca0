//! From WebAssembly to native code, at a bounded cost.
//!
//! Cranelift can be neither capped nor stopped inside a process, and a small component can cost it
//! many gigabytes. So it runs in a child process where the program has said how to start one.
//!
//! | Module | Holds |
//! |---|---|
//! | `parent`, `child` | the two ends of compiling in a child, and its limits |
//! | `sizes` | what is refused beforehand where there is no child |
//! | `features` | naming what a valid component uses that is not enabled |

mod child;
mod features;
mod parent;
mod sizes;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use alongside_protocol::{ErrorKind, Fault};
use bytesize::ByteSize;
use wasmtime::Engine;

pub use self::child::compile_for_parent;
pub use self::parent::compile_in_children;
use super::{Accessors, Uncopyable, Wanted, accessors, invalid};
use crate::runtime::engine::Layout;

/// Each thread holds a function's worth of the compiler's memory.
const MAX_THREADS: usize = 16;

/// Raise it when the same component comes to compile to something else, as with other accessors.
const REVISION: u32 = 1;

/// Gives what [`split`] takes.
pub(super) fn compile(
    engine: &Engine,
    layout: Layout,
    bytes: &[u8],
    wanted: Wanted<'_>,
) -> Result<Vec<u8>, Fault> {
    match parent::compile(engine, layout, bytes, wanted) {
        Some(outcome) => outcome,
        None => sizes::check(bytes).and_then(|()| compile_here(engine, bytes)),
    }
}

/// Compiled code is what `Component::deserialize` takes, then its accessors as JSON, and last the
/// length of that.
pub(super) fn split(code: &[u8]) -> Result<(&[u8], Result<Accessors, Uncopyable>), Fault> {
    let parts = code.split_last_chunk().and_then(|(rest, length)| {
        let (native, json) = rest.split_at(rest.len().checked_sub(usize::from_le_bytes(*length))?);
        Some((native, serde_json::from_slice(json).ok()?))
    });
    parts.ok_or_else(|| invalid("the compiler failed on this component"))
}

/// A number that is equal for engines that can run each other's code.
pub(super) fn engine_hash(engine: &Engine) -> u64 {
    let mut hasher = DefaultHasher::new();
    (REVISION, engine.precompile_compatibility_hash()).hash(&mut hasher);
    hasher.finish()
}

fn compile_here(engine: &Engine, bytes: &[u8]) -> Result<Vec<u8>, Fault> {
    // Threads of its own, so that they can give way to calls and a forked child can have some too.
    let threads = rayon::ThreadPoolBuilder::new()
        .num_threads(thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MAX_THREADS))
        .thread_name(|_| "alongside-compile".into())
        .start_handler(|_| lower_priority())
        .build()
        .map_err(|error| {
            Fault::new(ErrorKind::Limit, format!("cannot start the compiler: {error}"))
        })?;
    let compile = || threads.install(|| with_accessors(engine, bytes));
    let compiled = catch_unwind(AssertUnwindSafe(compile))
        .map_err(|_| invalid("the compiler failed on this component"))?;
    compiled.map_err(|error| {
        let size = ByteSize(bytes.len() as u64);
        if error.is::<wasmtime::OutOfMemory>() {
            let message = format!("there is no memory to compile the component ({size}): {error}");
            return Fault::new(ErrorKind::Limit, message);
        }
        features::refusal(engine, bytes).unwrap_or_else(|| {
            invalid(format!(
                "the component ({size}) is truncated, corrupt or unsupported: {error:#}"
            ))
        })
    })
}

/// A component that cannot have any is compiled as it is. So is an invalid one, for a true message.
fn with_accessors(engine: &Engine, bytes: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let rewritten =
        accessors::add(bytes).map(|(bytes, added)| (engine.precompile_component(&bytes), added));
    let (mut code, accessors) = match rewritten {
        Ok((Ok(code), accessors)) => (code, Ok(accessors)),
        Ok((Err(error), _)) if error.is::<wasmtime::OutOfMemory>() => return Err(error),
        Ok((Err(_), _)) => (engine.precompile_component(bytes)?, Err(Uncopyable::Unknown)),
        Err(why) => (engine.precompile_component(bytes)?, Err(why)),
    };
    let json = serde_json::to_vec(&accessors)?;
    code.extend(json.iter().chain(&json.len().to_le_bytes()));
    Ok(code)
}

/// Lowers this thread's priority, where a thread has one of its own.
fn lower_priority() {
    if cfg!(target_os = "linux") {
        _ = rustix::process::nice(5);
    }
}
