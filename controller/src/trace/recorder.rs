//! Noting requests as they are sent, for all traces that are open.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use alongside_protocol::sync::{Mutex, PerProcess};
use alongside_protocol::{CallId, Clock, Reply, Request, Signature, Version};
use rustc_hash::FxHashMap;

use super::exchange::{Exchange, Host, Subject, call_name};
use crate::cluster::{Peer, next_id};

/// The most requests that a trace keeps, counted once for each device. Their file is about 150 MB,
/// and a browser cannot open one that is much larger.
pub(super) const MAX_ENTRIES: usize = 250_000;

/// How often a remote host that is being called is also asked for the time. A call's own times fix
/// the offset between the clocks badly if it carries much data, or waits behind others.
const CLOCK_INTERVAL_NANOS: u64 = 250_000_000;

/// Whether any trace may be open. This is all that a call reads while none is.
static ON: AtomicBool = AtomicBool::new(false);
static OPEN: PerProcess<Mutex<Vec<Recording>>> = PerProcess::new();

thread_local! {
    /// The call that this thread is sending. Its messages do not hold its name.
    static SENDING: Cell<Option<(CallId, Arc<str>)>> = const { Cell::new(None) };
}

/// One trace's requests, and its times on the controller's clock.
#[derive(Default)]
pub(super) struct Recording {
    id: u64,
    pub(super) started: u64,
    pub(super) stopped: u64,
    /// An object's calls are in their order.
    pub(super) exchanges: Vec<Arc<Exchange>>,
    /// Whether it has had to leave a request out. It then takes no more, so it has no gaps.
    pub(super) is_full: bool,
    entries: usize,
    /// By cluster and index, with when each is next to be asked for the time.
    hosts: FxHashMap<(u64, usize), (Arc<Host>, u64)>,
}

#[inline]
pub(crate) fn is_on() -> bool {
    ON.load(Relaxed)
}

/// Opens a recording, and gives its id.
pub(super) fn start() -> u64 {
    let (id, mut open) = (next_id(), OPEN.get().lock());
    open.push(Recording { id, started: Clock::now(), ..Recording::default() });
    ON.store(true, Relaxed);
    id
}

/// Takes a recording, if it is still open.
pub(super) fn stop(id: u64) -> Option<Recording> {
    let mut open = OPEN.get().lock();
    let position = open.iter().position(|recording| recording.id == id)?;
    let recording = open.remove(position);
    ON.store(!open.is_empty(), Relaxed);
    Some(Recording { stopped: Clock::now(), ..recording })
}

/// Names the call that this thread is about to send.
#[cold]
pub(crate) fn name_call(id: CallId, signature: &Signature, constructor: Option<&Signature>) {
    _ = SENDING.try_with(|slot| slot.set(Some((id, call_name(signature, constructor).into()))));
}

/// Notes a request to the host at `index` in a cluster, and gives what to send in its place.
#[cold]
pub(crate) fn record(
    cluster: u64,
    index: usize,
    peer: &Peer,
    request: Request,
    reply: Reply,
) -> (Request, Reply) {
    let (subject, devices): (_, Box<[_]>) = match &request {
        Request::Call(call) => {
            // It has no name if the trace began while it was being sent.
            let Some(name) = name_of(call.id) else { return (request, reply) };
            let devices = call.targets.iter().map(|target| target.device);
            (Subject::Call { name, uid: call.uid }, devices.collect())
        }
        Request::Put(_, pieces) => {
            (Subject::Put, pieces.iter().flat_map(|piece| &piece.devices).copied().collect())
        }
        Request::Read(_, devices) => (Subject::Read, devices[..].into()),
        _ => return (request, reply),
    };
    let has_own_clock = peer.address.is_some() && peer.link.version() >= Version::V2;
    let may_ask_time = has_own_clock && matches!(subject, Subject::Call { .. });

    let mut open = OPEN.get().lock();
    if open.is_empty() {
        // As in a forked child, which inherits the flag but no recording.
        ON.store(false, Relaxed);
    }
    let (now, mut host, mut asks_time) = (Clock::now(), None, false);
    for recording in open.iter_mut() {
        recording.is_full |= recording.entries + devices.len() > MAX_ENTRIES;
        if recording.is_full {
            continue;
        }
        let new = || (Arc::new(Host { cluster, index, address: peer.address.clone() }), 0);
        let (known, ask_time_at) = recording.hosts.entry((cluster, index)).or_insert_with(new);
        host = Some(known.clone());
        if may_ask_time && now >= *ask_time_at {
            (asks_time, *ask_time_at) = (true, now + CLOCK_INTERVAL_NANOS);
        }
    }
    let Some(host) = host else { return (request, reply) };
    let mut add = |subject, devices: Box<[_]>, bytes| {
        let (host, answer) = (host.clone(), OnceLock::new());
        let exchange = Arc::new(Exchange { host, subject, devices, bytes, sent: now, answer });
        for recording in open.iter_mut().filter(|recording| !recording.is_full) {
            recording.entries += exchange.devices.len();
            recording.exchanges.push(exchange.clone());
        }
        exchange
    };
    let clock = asks_time.then(|| add(Subject::Clock, Box::default(), 0));
    let exchange = add(subject, devices, request.tensor_bytes());
    // A link may answer at once, and what that frees may send more requests.
    drop(open);

    if let Some(clock) = clock {
        peer.link.request(Request::Clock, Reply::new(move |time| drop(clock.receive(time))));
    }
    let request = match request {
        Request::Call(call) => Request::TimedCall(call),
        other => other,
    };
    (request, Reply::new(move |response| reply.send(exchange.receive(response))))
}

fn name_of(id: CallId) -> Option<Arc<str>> {
    let peek = |slot: &Cell<Option<_>>| {
        let sending = slot.take();
        slot.set(sending.clone());
        sending
    };
    let (sending, name) = SENDING.try_with(peek).ok()??;
    (sending == id).then_some(name)
}
