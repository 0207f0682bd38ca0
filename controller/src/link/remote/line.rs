//! The link to a host in another process, which outlives any one connection to it.
//!
//! Nothing is ever sent twice but components. When a connection ends, its unanswered requests fail,
//! and the next request that could use a new connection makes one. The host then knows nothing of
//! the old objects and arrays, and says so.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{io, mem};

use alongside_arrays::Device;
use alongside_protocol::wire::{self, Bounds, Order, Outbox, Outgoing, ToController, ToHost};
use alongside_protocol::{
    ComponentId, ErrorKind, Fault, Gpu, Notice, OutputSink, Request, Responder, Response, printable,
};
use bytes::Bytes;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::task::block_in_place;

use super::dial::{Connection, Dialer};
use crate::link::{Link, Turn};

pub(super) struct Line {
    dialer: Dialer,
    runtime: Handle,
    first_device: Device,
    devices: Vec<Option<Gpu>>,
    /// What the host would take when it was last reached. A restart may change its limits.
    bounds: Mutex<Bounds>,
    output: OutputSink,
    next_number: AtomicU64,
    state: Mutex<State>,
    /// Ends the connection, once the host has answered a `Close`.
    hang_up: Notify,
}

struct State {
    phase: Phase,
    /// The requests that have been sent.
    unanswered: FxHashMap<u64, Responder>,
    /// What a new connection must load.
    components: FxHashMap<ComponentId, Bytes>,
}

enum Phase {
    Up(Arc<Outbox>),
    /// With the cause.
    Down(String),
    /// With what is to be sent once the host has loaded the components again.
    Connecting(Vec<Queued>),
}

/// A request's number, and what to do with its answer. A notice has none.
type Awaited = Option<(u64, Responder)>;

/// It is not encoded, since the host's limits are not known yet.
type Queued = (ToHost, Awaited);

impl Line {
    pub(super) fn open(
        runtime: &Handle,
        dialer: Dialer,
        connection: Connection,
        first_device: Device,
        output: OutputSink,
    ) -> Arc<Self> {
        let state = State {
            phase: Phase::Connecting(Vec::new()),
            unanswered: FxHashMap::default(),
            components: FxHashMap::default(),
        };
        let line = Arc::new(Self {
            dialer,
            runtime: runtime.clone(),
            first_device,
            devices: connection.welcome.devices.clone(),
            bounds: Mutex::new(Bounds::to_host(&connection.welcome.limits)),
            output,
            next_number: AtomicU64::new(0),
            state: Mutex::new(state),
            hang_up: Notify::new(),
        });
        line.introduce(&connection.outbox);
        runtime.spawn(line.clone().serve(connection));
        line
    }

    fn encode(&self, message: &ToHost) -> Result<Outgoing, Fault> {
        let bounds = *self.bounds.lock();
        Outgoing::new(message, Order::from(message), &bounds)
    }

    fn number(&self) -> u64 {
        self.next_number.fetch_add(1, Relaxed)
    }

    /// Opens a session on a new connection and loads the components. Then the line is up.
    fn introduce(self: &Arc<Self>, outbox: &Arc<Outbox>) {
        let send = |message| _ = self.encode(&message).map(|it| outbox.push(it));
        let loading = Arc::new(Loading { line: self.clone(), outbox: outbox.clone() });
        let mut state = self.state.lock();
        let State { unanswered, components, .. } = &mut *state;
        send(ToHost::Open(self.first_device));
        for (id, bytes) in &*components {
            let (number, loading) = (self.number(), loading.clone());
            unanswered.insert(number, Box::new(|_| drop(loading)));
            send(ToHost::Request(number, Request::Load(*id, bytes.clone())));
        }
    }

    async fn reconnect(self: Arc<Self>) {
        match self.dialer.dial_until(Duration::ZERO).await {
            Ok(connection) if connection.welcome.devices == self.devices => {
                tracing::info!(host = %self.dialer.address, "connected to a host again");
                *self.bounds.lock() = Bounds::to_host(&connection.welcome.limits);
                self.introduce(&connection.outbox);
                self.serve(connection).await;
            }
            Ok(connection) => {
                let change = match (connection.welcome.devices.len(), self.devices.len()) {
                    (now, before) if now == before => "its GPUs are not those that it had".into(),
                    (now, before) => format!("it has {now} devices where it had {before}"),
                };
                self.fail_all(format!(
                    "the host at {} is back, but {change}; start it with the same devices, or \
                     connect anew",
                    self.dialer.address
                ));
            }
            Err(fault) => self.fail_all(fault.message),
        }
    }

    async fn serve(self: Arc<Self>, mut connection: Connection) {
        let Connection { inbox, sending, .. } = &mut connection;
        let receiving = async {
            loop {
                self.receive(wire::open(inbox.next().await?)?)?;
            }
        };
        // A host that leaves closes both ways, and what it sent before that is still to be read.
        let stalled = async {
            match sending.await {
                Ok(Err(error)) if error.kind() == io::ErrorKind::TimedOut => error,
                _ => std::future::pending().await,
            }
        };
        let ended: io::Result<()> = tokio::select! {
            failed = receiving => failed,
            error = stalled => Err(error),
            () = self.hang_up.notified() => Ok(()),
        };
        drop(connection);
        self.fail_all(match ended {
            Ok(()) => "the cluster is closed".into(),
            Err(error) => {
                let (host, cause) = (&self.dialer.address, printable(&error.to_string(), 500));
                tracing::warn!(%host, cause, "lost a host");
                format!("the host at {host} is lost: {cause}")
            }
        });
    }

    fn receive(&self, message: ToController) -> io::Result<()> {
        match message {
            ToController::Goodbye(why) => return Err(io::Error::other(why)),
            // The sink is the user's code, so it may be slow, or panic.
            ToController::Output(line) => {
                _ = block_in_place(|| {
                    std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| (self.output)(line)))
                });
            }
            ToController::Response(number, response) => {
                let respond = self.state.lock().unanswered.remove(&number);
                respond
                    .ok_or_else(|| io::Error::other("it answered a request that was never made"))?(
                    response,
                );
            }
        }
        Ok(())
    }

    fn fail_all(&self, cause: String) {
        let fault = Fault::new(ErrorKind::HostLost, &*cause);
        let (phase, unanswered) = {
            let mut state = self.state.lock();
            (mem::replace(&mut state.phase, Phase::Down(cause)), mem::take(&mut state.unanswered))
        };
        let mut unanswered: Vec<_> = unanswered.into_iter().collect();
        unanswered.sort_by_key(|(number, _)| *number);
        for (_, respond) in unanswered {
            respond(Response::Failed(fault.clone().started()));
        }
        if let Phase::Connecting(queued) = phase {
            for (_, respond) in queued.into_iter().filter_map(|(_, awaited)| awaited) {
                respond(Response::Failed(fault.clone()));
            }
        }
    }
}

impl State {
    /// Sends a message or queues it. If the line is down, gives it back with the cause.
    fn send(&mut self, encoded: Outgoing, (message, awaited): Queued) -> Option<(Queued, String)> {
        match &mut self.phase {
            Phase::Up(outbox) => {
                self.unanswered.extend(awaited);
                outbox.push(encoded);
            }
            Phase::Connecting(queued) => queued.push((message, awaited)),
            Phase::Down(cause) => return Some(((message, awaited), cause.clone())),
        }
        None
    }
}

/// Brings the line up when the last component has been loaded, if its connection is still there.
struct Loading {
    line: Arc<Line>,
    outbox: Arc<Outbox>,
}

impl Drop for Loading {
    fn drop(&mut self) {
        let mut state = self.line.state.lock();
        let mut refused = Vec::new();
        if !self.outbox.is_closed()
            && let Phase::Connecting(queued) =
                mem::replace(&mut state.phase, Phase::Up(self.outbox.clone()))
        {
            for (message, awaited) in queued {
                match self.line.encode(&message) {
                    Ok(encoded) => _ = state.send(encoded, (message, awaited)),
                    Err(fault) => refused.extend(awaited.map(|(_, respond)| (respond, fault))),
                }
            }
        }
        drop(state);
        refused.into_iter().for_each(|(respond, fault)| respond(Response::Failed(fault)));
    }
}

impl Link for Arc<Line> {
    fn request(&self, request: Request, mut respond: Responder) -> Option<Turn> {
        // What a lost host held is gone, so there is no need to reach it for these.
        let needs_host = !matches!(request, Request::Remove(..) | Request::Close);
        let component =
            if let Request::Load(id, bytes) = &request { Some((*id, bytes.clone())) } else { None };
        if matches!(request, Request::Close) {
            let line = self.clone();
            respond = Box::new(move |response| {
                line.hang_up.notify_one();
                respond(response);
            });
        }
        let number = self.number();
        let message = ToHost::Request(number, request);
        let encoded = match self.encode(&message) {
            Ok(encoded) => encoded,
            Err(fault) => {
                respond(Response::Failed(fault));
                return None;
            }
        };
        let mut state = self.state.lock();
        state.components.extend(component);
        let (unsent, cause) = state.send(encoded, (message, Some((number, respond))))?;
        if needs_host {
            state.phase = Phase::Connecting(vec![unsent]);
            self.runtime.spawn(self.clone().reconnect());
        } else if let (_, Some((_, respond))) = unsent {
            drop(state);
            respond(Response::Failed(Fault::new(ErrorKind::HostLost, cause)));
        }
        None
    }

    fn notify(&self, notice: Notice) {
        let unloaded = if let Notice::Unload(id) = notice { Some(id) } else { None };
        let message = ToHost::Notice(notice);
        let Ok(encoded) = self.encode(&message) else { return };
        let mut state = self.state.lock();
        unloaded.inspect(|id| _ = state.components.remove(id));
        state.send(encoded, (message, None));
    }
}
