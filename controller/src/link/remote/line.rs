//! The link to a host in another process, which outlives any one connection to it.
//!
//! Nothing is ever sent twice but components and their bindings. When a connection ends, its unanswered requests fail,
//! and the next request that could use a new connection makes one. The host then knows nothing of
//! the old objects and arrays, and says so.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{io, mem};

use alongside_arrays::Device;
use alongside_protocol::{
    Binding, ComponentId, ErrorKind, Fault, Gpu, Notice, OutputSink, Reply, Request, Response,
    ToController, ToHost, Unsupported, Version, printable,
};
use alongside_transport::{ConnectionWriter, MessageEncoder, Outgoing, SendError, Side};
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;
use tokio::runtime::Handle;
use tokio::sync::Notify;

use super::components::{Components, Load};
use super::dial::{Connection, Dialer};
use super::reception::{Reception, Reliance};
use crate::link::{Link, ReadyWork};

/// After this many messages in a row that nobody waited for, more are likely to follow.
const BURST: usize = 8;

pub(super) struct Line {
    dialer: Dialer,
    runtime: Handle,
    first_device: Device,
    devices: Vec<Option<Gpu>>,
    /// For the host as it was when it was last reached. A restart may change its version and limits.
    encoder: Mutex<MessageEncoder>,
    output: OutputSink,
    next_number: AtomicU64,
    state: Mutex<State>,
    /// Ends the connection, once the host has answered a `Close`.
    hang_up: Notify,
}

struct State {
    phase: Phase,
    /// The requests that have been sent.
    unanswered: FxHashMap<u64, Reply>,
    /// What a new connection must load.
    components: Components,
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
    encoder: MessageEncoder,
    writer: Arc<ConnectionWriter>,
    reception: Arc<Reception>,
}

/// A request's number, and what to do with its answer. A notice has none.
type Awaited = Option<(u64, Reply)>;

/// It is not encoded, since the host's version and limits are not known yet.
type Queued = (ToHost, Awaited);

/// What came of encoding a message, and the encoder that was used.
type Prepared = (MessageEncoder, Result<Outgoing, SendError>);

/// Why a message has been neither sent nor queued.
enum Unsent {
    /// The host would not take it.
    Refused(SendError),
    /// There is no connection, for this cause.
    Down(String),
}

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
            components: Components::default(),
            closed: false,
            unattended: 0,
        };
        let line = Arc::new(Self {
            dialer,
            runtime: runtime.clone(),
            first_device,
            devices: connection.welcome.devices.clone(),
            encoder: Mutex::new(connection.encoder),
            output,
            next_number: AtomicU64::new(0),
            state: Mutex::new(state),
            hang_up: Notify::new(),
        });
        line.introduce(&connection);
        runtime.spawn(line.clone().serve(connection));
        line
    }

    /// Encodes a message for the latest connection. It takes long, so the state must not be locked.
    fn encode(&self, message: &ToHost) -> Prepared {
        let encoder = *self.encoder.lock();
        (encoder, encoder.encode(message))
    }

    /// Why a message was not sent. If this host must be upgraded, it says which host that is.
    fn refusal(&self, error: SendError) -> Fault {
        let outdated = matches!(error, SendError::Unsupported { .. });
        let mut fault = Fault::from(error);
        if outdated {
            fault.message += &format!(" at {}", self.dialer.address);
        }
        fault
    }

    fn number(&self) -> u64 {
        self.next_number.fetch_add(1, Relaxed)
    }

    /// Opens a session on a new connection and makes the components again. Then the line is up.
    fn introduce(self: &Arc<Self>, connection: &Connection) {
        let Connection { encoder, writer, reception, .. } = connection;
        let ends = Ends { encoder: *encoder, writer: writer.clone(), reception: reception.clone() };
        let loads: Vec<_> =
            self.state.lock().components.loads().map(|(id, load)| (id, load.clone())).collect();
        let unloaded = loads.iter().filter(|(_, load)| load.unloaded).map(|(id, _)| *id).collect();
        let restoring = Arc::new(Restoring { line: self.clone(), ends, unloaded });
        _ = restoring.ends.push(&ToHost::Open(self.first_device));
        for (id, Load { bytes, bindings, .. }) in loads {
            // A host takes a binding only once its image has been compiled.
            restoring.request(Request::Load(id, bytes), |restoring| {
                for (id, binding) in bindings {
                    restoring.request(Request::Bind(id, binding), |_| {});
                }
            });
        }
        writer.flush();
    }

    fn warn_of_refusal(&self, fault: &Fault) {
        let (host, cause) = (&self.dialer.address, printable(&fault.message, 500));
        tracing::warn!(%host, cause, "a host that is back does not take a component that it had");
    }

    async fn reconnect(self: Arc<Self>) {
        match self.dialer.dial_until(Duration::ZERO).await {
            Ok(connection) if connection.welcome.devices == self.devices => {
                tracing::info!(host = %self.dialer.address, "connected to a host again");
                *self.encoder.lock() = connection.encoder;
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

    fn receive(&self, message: ToController) -> io::Result<()> {
        match message {
            ToController::Goodbye(why) => return Err(io::Error::other(why)),
            // The sink is the user's code, so it may be slow, or panic.
            ToController::Output(line) => {
                _ = catch_unwind(AssertUnwindSafe(|| (self.output)(line)));
            }
            ToController::Response(number, response) => {
                let reply = self.state.lock().unanswered.remove(&number);
                let unasked = || io::Error::other("it answered a request that was never made");
                reply.ok_or_else(unasked)?.send(response);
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
        for (_, reply) in unanswered {
            reply.fail(fault.clone().started());
        }
        if let Phase::Connecting(queued) = phase {
            for (_, reply) in queued.into_iter().filter_map(|(_, awaited)| awaited) {
                reply.fail(fault.clone());
            }
        }
    }
}

impl Ends {
    /// Adds a message to those that wait for the next write.
    fn push(&self, message: &ToHost) -> Result<(), SendError> {
        self.encoder.encode(message).map(|encoded| self.writer.queue().push(encoded))
    }
}

impl State {
    /// Sends a message, or queues it while the line connects. Otherwise it is given back.
    fn send(
        &mut self,
        (encoder, encoded): Prepared,
        (message, awaited): Queued,
    ) -> Option<(Queued, Unsent)> {
        match &mut self.phase {
            Phase::Up(ends) => {
                // The connection may have been replaced while the message was being encoded.
                let encoded =
                    if encoder == ends.encoder { encoded } else { ends.encoder.encode(&message) };
                match check_bindings(&self.components, &message, ends.encoder.version).and(encoded)
                {
                    Ok(encoded) => ends.writer.queue().push(encoded),
                    Err(error) => return Some(((message, awaited), Unsent::Refused(error))),
                }
                self.unanswered.extend(awaited);
                self.unattended += 1;
            }
            Phase::Connecting(queued) => queued.push((message, awaited)),
            Phase::Down(cause) => return Some(((message, awaited), Unsent::Down(cause.clone()))),
        }
        None
    }

    /// Lets go of the state, and then writes what has been sent. A write costs more than a call, so a
    /// burst is written a batch at a time.
    fn flush(state: MutexGuard<'_, Self>) {
        if let Phase::Up(Ends { writer, .. }) = &state.phase {
            let (writer, in_burst) = (writer.clone(), state.unattended > BURST);
            drop(state);
            if in_burst { writer.flush_later() } else { writer.flush() }
        }
    }
}

/// Refuses an object of a binding on a host that came back too old to be sent that binding. The host
/// itself could only say that it lacks the component.
fn check_bindings(
    components: &Components,
    message: &ToHost,
    version: Version,
) -> Result<(), SendError> {
    let cause = Unsupported { feature: Binding::FEATURE, needed: Version::V2 };
    if version < cause.needed && components.constructs_from_binding(message) {
        return Err(SendError::Unsupported { cause, peer: Side::Host, version });
    }
    Ok(())
}

/// Makes the components again on a new connection. Each of its unanswered requests holds it, so it is
/// dropped with the last answer. That brings the line up, if the connection is still there.
struct Restoring {
    line: Arc<Line>,
    ends: Ends,
    /// The images that were loaded only for their bindings.
    unloaded: Vec<ComponentId>,
}

impl Restoring {
    /// Sends a request, and calls `then` if the host has carried it out.
    fn request(self: &Arc<Self>, request: Request, then: impl FnOnce(&Arc<Self>) + Send + 'static) {
        let number = self.line.number();
        let encoded = match self.ends.encoder.encode(&ToHost::Request(number, request)) {
            Ok(encoded) => encoded,
            Err(error) => return self.line.warn_of_refusal(&error.into()),
        };
        let this = self.clone();
        let reply = Reply::new(move |response| match response {
            Response::Failed(fault) if fault.kind == ErrorKind::HostLost => {}
            Response::Failed(fault) => this.line.warn_of_refusal(&fault),
            _ => {
                then(&this);
                this.ends.writer.flush();
            }
        });
        self.line.state.lock().unanswered.insert(number, reply);
        self.ends.writer.queue().push(encoded);
    }
}

impl Drop for Restoring {
    fn drop(&mut self) {
        let Self { line, ends, unloaded } = self;
        let mut state = line.state.lock();
        let mut refused = Vec::new();
        if !ends.writer.queue().is_closed()
            && let Phase::Connecting(queued) =
                mem::replace(&mut state.phase, Phase::Up(ends.clone()))
        {
            for (message, awaited) in queued {
                let prepared = (ends.encoder, ends.encoder.encode(&message));
                if let Some(((_, Some((_, reply))), Unsent::Refused(error))) =
                    state.send(prepared, (message, awaited))
                {
                    refused.push((reply, error));
                }
            }
            // Last, because a binding in the queue may use one of these.
            for id in unloaded {
                _ = ends.push(&ToHost::Notice(Notice::Unload(*id)));
            }
        }
        State::flush(state);
        for (reply, error) in refused {
            reply.fail(line.refusal(error));
        }
    }
}

impl Link for Arc<Line> {
    fn request(&self, request: Request, mut reply: Reply) -> Option<ReadyWork> {
        // What a lost host held is gone, so there is no need to reach it for these.
        let needs_host = !matches!(request, Request::Remove(..) | Request::Close);
        let closes = matches!(request, Request::Close);
        if closes {
            let line = self.clone();
            reply = Reply::new(move |response| {
                line.hang_up.notify_one();
                reply.send(response);
            });
        }
        let number = self.number();
        let message = ToHost::Request(number, request);
        let prepared = self.encode(&message);
        let mut state = self.state.lock();
        state.components.record(&message);
        state.closed |= closes;
        let Some((unsent, why)) = state.send(prepared, (message, Some((number, reply)))) else {
            State::flush(state);
            return None;
        };
        let fault = match why {
            Unsent::Down(_) if needs_host && !state.closed => {
                state.phase = Phase::Connecting(vec![unsent]);
                self.runtime.spawn(self.clone().reconnect());
                return None;
            }
            Unsent::Down(cause) => Fault::new(ErrorKind::HostLost, cause),
            Unsent::Refused(error) => self.refusal(error),
        };
        drop(state);
        if let (_, Some((_, reply))) = unsent {
            reply.fail(fault);
        }
        None
    }

    fn notify(&self, notice: Notice) {
        let message = ToHost::Notice(notice);
        let prepared = self.encode(&message);
        let mut state = self.state.lock();
        state.components.record(&message);
        state.send(prepared, (message, None));
        State::flush(state);
    }

    fn version(&self) -> Version {
        self.encoder.lock().version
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
