//! Serving a [`Host`] to controllers in other processes.
//!
//! `listener` takes connections, `handshakes` bounds those that have not shown a token, and
//! `admission` checks the token. `connection` then serves the controller until it leaves: `requests`
//! go to its session, and `replies` come back. `monitor` and `metrics` are for the operator.

mod admission;
mod connection;
mod handover;
mod handshakes;
mod listener;
mod metrics;
mod monitor;
mod replies;
mod requests;
mod spare;
mod tls;

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use alongside_protocol::Token;
use alongside_protocol::{ErrorKind, Fault, Version};
use alongside_transport::{Address, Lease};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinHandle;

use self::admission::{AdmissionPolicy, Handshake};
use self::handshakes::PendingHandshakes;
use self::listener::Listener;
use self::metrics::Metrics;
use self::spare::SpareDescriptor;
pub use self::tls::Certificate;
use crate::Host;

/// How many controllers may be connected at once.
const MAX_CONTROLLERS: u32 = 4096;

/// Running calls get 5 s, destructors 5 s more, and the last replies the rest.
const STOP_TIMEOUT: Duration = Duration::from_secs(12);

/// How to serve a host.
#[derive(Clone, Debug)]
pub struct ServerConfig {
    /// Where to listen. Unset, it is a Unix socket in a directory of this user's own.
    pub listen: Option<Address>,
    /// What controllers must show. TCP cannot do without it.
    pub token: Option<Token>,
    /// What a `tls://` address needs.
    pub certificate: Option<Certificate>,
    /// Whether `tcp://` may be used off loopback, where others could read the token.
    pub insecure: bool,
    /// How long a controller may be silent, unless it asks for longer.
    pub lease: Duration,
    /// Where to answer `/metrics` and `/health` over HTTP, as `HOST:PORT`.
    pub metrics: Option<String>,
    /// For tests: no later version of the protocol is spoken, as by an older host.
    #[doc(hidden)]
    pub max_protocol_version: Version,
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            listen: None,
            token: None,
            certificate: None,
            insecure: false,
            lease: Duration::from_secs(30),
            metrics: None,
            max_protocol_version: Version::NEWEST,
        }
    }
}

/// A host that is being served, on threads of its own. Dropping it cuts all of its connections.
pub struct Server {
    address: Address,
    metrics_address: Option<SocketAddr>,
    shared: Arc<ServerState>,
    accepting: JoinHandle<()>,
    runtime: Threads,
}

/// A runtime that can be dropped anywhere, as one that async code drops cannot.
struct Threads {
    handle: Handle,
    runtime: Option<Runtime>,
}

struct ServerState {
    host: Host,
    policy: AdmissionPolicy,
    metrics: Metrics,
    /// One is held for each controller, until all that it owned has been freed.
    controller_permits: Arc<Semaphore>,
    spare: SpareDescriptor,
    stopping: watch::Sender<bool>,
}

impl Server {
    /// Starts serving.
    pub fn start(host: Host, config: ServerConfig) -> Result<Self, Fault> {
        let lease = Lease::new(config.lease)?;
        let policy = AdmissionPolicy::new(&config, lease)?;
        let runtime = Threads::start()?;
        let context = runtime.handle.enter();
        let (listener, address) = Listener::bind(&config)?;
        let monitor = config.metrics.as_deref().map(monitor::bind).transpose()?;
        let controller_permits = Arc::new(Semaphore::new(MAX_CONTROLLERS as usize));
        let shared = Arc::new(ServerState {
            host,
            policy,
            metrics: Metrics::new(),
            controller_permits,
            spare: SpareDescriptor::default(),
            stopping: watch::Sender::new(false),
        });
        let metrics_address = monitor.map(|(listener, address)| {
            tokio::spawn(monitor::serve(listener, shared.clone()));
            address
        });
        let accepting = tokio::spawn(accept(listener, shared.clone()));
        drop(context);
        Ok(Self { address, metrics_address, shared, accepting, runtime })
    }

    /// Where it listens, with the real port where 0 was asked.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Where it answers `/metrics` and `/health`, if it does.
    pub fn metrics_address(&self) -> Option<SocketAddr> {
        self.metrics_address
    }

    /// Takes no more calls, gives running ones 5 s, runs destructors, and says goodbye to each
    /// controller. It must not be called from async code.
    pub fn stop(self) {
        self.shared.stopping.send_replace(true);
        let emptied = async {
            // The socket's file goes with this task, and must be gone before the process is.
            _ = self.accepting.await;
            let all_gone = self.shared.controller_permits.acquire_many(MAX_CONTROLLERS);
            if tokio::time::timeout(STOP_TIMEOUT, all_gone).await.is_err() {
                tracing::warn!("stopping without waiting any longer for controllers");
            }
        };
        self.runtime.handle.block_on(emptied);
    }
}

impl ServerState {
    async fn stopped(&self) {
        _ = self.stopping.subscribe().wait_for(|stopping| *stopping).await;
    }
}

async fn accept(listener: Listener, shared: Arc<ServerState>) {
    let mut handshakes = PendingHandshakes::default();
    _ = shared.spare.keep();
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = shared.stopped() => return,
        };
        if accepted.is_err() {
            shared.spare.release();
        }
        let Some((socket, peer)) = handshakes.check(accepted).await else { continue };
        handshakes.spawn(Handshake::new(peer, shared.clone()).run(socket));
    }
}

fn misconfigured(message: impl Into<String>) -> Fault {
    Fault::new(ErrorKind::InvalidArgument, message)
}

impl Threads {
    fn start() -> Result<Self, Fault> {
        // Two, so that one's long write leaves the other for heartbeats.
        let built = Builder::new_multi_thread()
            .worker_threads(2)
            .thread_name("alongside-server")
            .enable_all()
            .build();
        let runtime = built.map_err(|error| {
            Fault::new(ErrorKind::Limit, format!("cannot start the server: {error}"))
        })?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // Where it may, it waits for the tasks to be dropped, which frees the address.
        let patience = Duration::from_secs(Handle::try_current().is_err().into());
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_timeout(patience);
        }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}
