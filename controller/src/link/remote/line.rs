//! The link to a host in another process, which outlives any one connection to it.
//!
//! Nothing is ever sent twice but components. When a connection ends, its unanswered requests fail,
//! and the next request that could use a new connection makes one. The host then knows nothing of
//! the old objects and arrays, and says so.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{io, mem};

use alongside_arrays::Device;
use alongside_protocol::wire::{self, Bounds, Courier, Order, Outgoing, ToController, ToHost};
use alongside_protocol::{
    ComponentId, Encoded, ErrorKind, Fault, Gpu, Notice, OutputSink, Request, Responder, Response,
    printable,
};
use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;
use tokio::runtime::Handle;
use tokio::sync::Notify;

use super::dial::{Connection, Dialer};
use super::reception::{Reception, Reliance};
use crate::link::{Link, Turn};

/// After this many messages in a row that nobody waited for, more are likely to follow.
const BURST: usize = 8;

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
    /// Set by a `Close`. A request that raced with it must not open a session that none would end.
    closed: bool,
    /// How many messages have been sent since a caller last waited.
    unattended: usize,
}

enum Phase {
    Up(Ends),
    /// With the cause.
    Down(String),
    /// With what is to be sent once the host has loaded the components again.
    Connecting(Vec<Queued>),
}

/// The two ends of a connection that is up.
#[derive(Clone)]
struct Ends {
    courier: Arc<Courier>,
    reception: Arc<Reception>,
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
            closed: false,
            unattended: 0,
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
        line.introduce(&connection);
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
    fn introduce(self: &Arc<Self>, connection: &Connection) {
        let Connection { courier, reception, .. } = connection;
        let send = |message| self.encode(&message).map(|it| courier.outbox().push(it));
        let ends = Ends { courier: courier.clone(), reception: reception.clone() };
        let loading = Arc::new(Loading { line: self.clone(), ends });
        let mut state = self.state.lock();
        let State { unanswered, components, .. } = &mut *state;
        _ = send(ToHost::Open(self.first_device));
        for (id, bytes) in &*components {
            let (number, loading) = (self.number(), loading.clone());
            let loaded = move |response| match response {
                Response::Failed(fault) if fault.kind != ErrorKind::HostLost => {
                    loading.line.warn_of_refusal(&fault);
                }
                _ => drop(loading),
            };
            // One that is not sent is never answered, so the line must not wait for it.
            match send(ToHost::Request(number, Request::Load(*id, bytes.clone()))) {
                Ok(()) => _ = unanswered.insert(number, Box::new(loaded)),
                Err(fault) => self.warn_of_refusal(&fault),
            }
        }
        courier.flush();
    }

    fn warn_of_refusal(&self, fault: &Fault) {
        let (host, cause) = (&self.dialer.address, printable(&fault.message, 500));
        tracing::warn!(%host, cause, "a host that is back does not take a component that it had");
    }

    async fn reconnect(self: Arc<Self>) {
        match self.dialer.dial_until(Duration::ZERO).await {
            Ok(connection) if connection.welcome.devices == self.devices => {
                tracing::info!(host = %self.dialer.address, "connected to a host again");
                *self.bounds.lock() = Bounds::to_host(&connection.welcome.limits);
                self.introduce(&connection);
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
        let Connection { reception, sending, .. } = &mut connection;
        let line = self.clone();
        let mut receiving = pin!(reception.keep(move |message| line.receive(message)));
        // A host that leaves closes both ways, and what it sent before that is still to be read.
        let stalled = async {
            match sending.await {
                Ok(Err(error)) if error.kind() == io::ErrorKind::TimedOut => error,
                _ => std::future::pending().await,
            }
        };
        let (ended, still_receiving) = tokio::select! {
            error = &mut receiving => (Err(error), false),
            error = stalled => (Err(error), true),
            () = self.hang_up.notified() => (Ok(()), true),
        };
        drop(connection);
        // An answer that is in hand must not be taken for one on the next connection.
        if still_receiving {
            receiving.await;
        }
        self.fail_all(match ended {
            Ok(()) => "the cluster is closed".into(),
            Err(error) => {
                let (host, cause) = (&self.dialer.address, printable(&error.to_string(), 500));
                tracing::warn!(%host, cause, "lost a host");
                format!("the host at {host} is lost: {cause}")
            }
        });
    }

    fn receive(&self, message: Encoded) -> io::Result<()> {
        // The host has held each device's result to its limits, and the inbox their sum.
        match wire::open(message, u64::MAX)? {
            ToController::Goodbye(why) => return Err(io::Error::other(why)),
            // The sink is the user's code, so it may be slow, or panic.
            ToController::Output(line) => {
                _ = catch_unwind(AssertUnwindSafe(|| (self.output)(line)));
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

    /// Where to wait for answers, once nothing is held back that they might be for.
    fn reception(&self) -> Option<Arc<Reception>> {
        let mut state = self.state.lock();
        let Phase::Up(Ends { reception, .. }) = &state.phase else { return None };
        let reception = reception.clone();
        if mem::take(&mut state.unattended) > BURST {
            State::flush(state);
        }
        Some(reception)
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
            Phase::Up(ends) => {
                self.unanswered.extend(awaited);
                self.unattended += 1;
                ends.courier.outbox().push(encoded);
            }
            Phase::Connecting(queued) => queued.push((message, awaited)),
            Phase::Down(cause) => return Some(((message, awaited), cause.clone())),
        }
        None
    }

    /// Lets go of the state, and then writes what has been sent. A write costs more than a call, so a
    /// burst is written a batch at a time.
    fn flush(state: MutexGuard<'_, Self>) {
        if let Phase::Up(Ends { courier, .. }) = &state.phase {
            let (courier, in_burst) = (courier.clone(), state.unattended > BURST);
            drop(state);
            if in_burst { courier.flush_later() } else { courier.flush() }
        }
    }
}

/// Brings the line up when the last component has been loaded, if its connection is still there.
struct Loading {
    line: Arc<Line>,
    ends: Ends,
}

impl Drop for Loading {
    fn drop(&mut self) {
        let mut state = self.line.state.lock();
        let mut refused = Vec::new();
        if !self.ends.courier.outbox().is_closed()
            && let Phase::Connecting(queued) =
                mem::replace(&mut state.phase, Phase::Up(self.ends.clone()))
        {
            for (message, awaited) in queued {
                match self.line.encode(&message) {
                    Ok(encoded) => _ = state.send(encoded, (message, awaited)),
                    Err(fault) => refused.extend(awaited.map(|(_, respond)| (respond, fault))),
                }
            }
        }
        State::flush(state);
        refused.into_iter().for_each(|(respond, fault)| respond(Response::Failed(fault)));
    }
}

impl Link for Arc<Line> {
    fn request(&self, request: Request, mut respond: Responder) -> Option<Turn> {
        // What a lost host held is gone, so there is no need to reach it for these.
        let needs_host = !matches!(request, Request::Remove(..) | Request::Close);
        let component =
            if let Request::Load(id, bytes) = &request { Some((*id, bytes.clone())) } else { None };
        let closes = matches!(request, Request::Close);
        if closes {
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
        state.closed |= closes;
        let Some((unsent, cause)) = state.send(encoded, (message, Some((number, respond)))) else {
            State::flush(state);
            return None;
        };
        if needs_host && !state.closed {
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
        State::flush(state);
    }

    fn glance(&self) {
        if let Some(reception) = self.reception() {
            reception.glance(|message| self.receive(message));
        }
    }

    fn rely(&self) -> Option<Reliance> {
        self.reception().map(|reception| reception.rely())
    }
}
