//! The threads that make requests for guests. Devices' workers have no sockets.

use std::error::Error;
use std::iter;
use std::num::NonZero;
use std::thread::available_parallelism;

use alongside_protocol::sync::{Mutex, PerProcess};
use alongside_protocol::{ErrorKind, Fault};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio_rustls::rustls::crypto::ring;

/// Work on those threads, which stops when this is dropped.
pub(super) type Task<T> = wasmtime_wasi::runtime::AbortOnDropJoinHandle<T>;

const MAX_THREADS: usize = 8;

/// Starts the threads, if no guest of this process has needed them yet.
pub(super) fn threads() -> Result<Handle, Fault> {
    static RUNTIME: PerProcess<Mutex<Option<Runtime>>> = PerProcess::new();
    let mut known = RUNTIME.get().lock();
    if let Some(runtime) = &*known {
        return Ok(runtime.handle().clone());
    }
    #[allow(deprecated, reason = "as for the host's own TLS")]
    let provider = ring::default_provider();
    // The HTTP client panics without one. If the program has chosen its own, that stays.
    _ = provider.install_default();
    let runtime = Builder::new_multi_thread()
        .worker_threads(available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS))
        .thread_name("alongside-network")
        .enable_all()
        .build()
        .map_err(|error| Fault::new(ErrorKind::Limit, format!("cannot start a thread: {error}")))?;
    Ok(known.insert(runtime).handle().clone())
}

/// An error, and each that lies behind it.
pub(super) fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| error.source())
}
