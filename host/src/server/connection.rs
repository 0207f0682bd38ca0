//! An admitted controller's messages, to its session and back.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use alongside_protocol::wire::{
    self, Bounds, Inbox, MAX_CALL_BYTES, MAX_CALLS, Order, Outbox, Outgoing, ToController, ToHost,
};
use alongside_protocol::{ErrorKind, Fault, Request, Responder, Response};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::Shared;
use super::admission::Admitted;
use crate::Session;
use crate::budget::{Budget, Scope};

/// Far more than a correct controller has unanswered, even with its removals and reads.
const MAX_UNANSWERED: u64 = 4 * MAX_CALLS as u64;

/// How long the last messages get to reach a controller.
const FAREWELL: Duration = Duration::from_secs(2);

const STOPPING: &str = "the host is shutting down";

/// The way back to one controller.
struct Replies {
    shared: Arc<Shared>,
    outbox: Outbox,
    bounds: Bounds,
}

struct Connection {
    replies: Arc<Replies>,
    session: Arc<Session>,
    unanswered: Arc<Budget>,
    unanswered_bytes: Arc<Budget>,
    /// Even small answers pile up, if the controller asks and asks but never reads.
    requests_while_shut: AtomicU64,
}

pub(super) async fn serve(admitted: Admitted, peer: String, shared: Arc<Shared>) {
    let Admitted { mut inbox, writer, lease, seat } = admitted;
    tracing::info!(peer, lease = ?lease.length(), "a controller connected");
    shared.metrics.controllers.inc();
    let bounds = Bounds::from_host(&shared.host.limits(), shared.host.device_count() as usize);
    let replies = Arc::new(Replies { shared: shared.clone(), outbox: Outbox::default(), bounds });
    let sender = replies.clone();
    // A task of its own, so that heartbeats go out whatever the reading side is doing.
    let mut sending = tokio::spawn(async move {
        let count = |bytes| _ = sender.shared.metrics.sent_bytes.inc_by(bytes as u64);
        wire::send_all(&sender.outbox, writer, lease, count).await
    });

    let mut connection = None;
    let ended = tokio::select! {
        Err(error) = receive_all(&mut inbox, &replies, &mut connection) => error,
        sent = &mut sending => match sent {
            Ok(Err(error)) => error,
            _ => io::ErrorKind::BrokenPipe.into(),
        },
    };
    let reason = ended.to_string();
    match ended.kind() {
        io::ErrorKind::TimedOut | io::ErrorKind::InvalidData => {
            tracing::warn!(peer, ?reason, "dropped a controller")
        }
        _ => tracing::info!(peer, ?reason, "a controller left"),
    }
    replies.send(&ToController::Goodbye(reason));
    replies.outbox.close();
    let freed = connection.as_ref().map(Connection::close);
    // A controller hangs up once it has read the goodbye.
    let sent = async {
        if !sending.is_finished() {
            _ = (&mut sending).await;
        }
    };
    _ = timeout(FAREWELL, async { tokio::join!(sent, inbox.discard_rest()) }).await;
    sending.abort();
    if let Some(freed) = freed {
        _ = freed.await;
    }
    shared.metrics.controllers.dec();
    drop(seat);
}

/// Serves messages until the connection fails, or the host stops and the session has closed.
async fn receive_all(
    inbox: &mut Inbox,
    replies: &Arc<Replies>,
    opened: &mut Option<Connection>,
) -> io::Result<Infallible> {
    let shared = &*replies.shared;
    let connection = tokio::select! {
        first = next(inbox, shared) => &*opened.insert(Connection::open(replies, first?.0)?),
        () = shared.stopped() => return Err(io::Error::other(STOPPING)),
    };
    let serving = async {
        loop {
            let (message, size_bytes) = next(inbox, shared).await?;
            connection.handle(message, size_bytes)?;
        }
    };
    let stopping = async {
        shared.stopped().await;
        _ = connection.close().await;
    };
    tokio::select! {
        failed = serving => failed,
        () = stopping => Err(io::Error::other(STOPPING)),
    }
}

impl Connection {
    fn open(replies: &Arc<Replies>, first: ToHost) -> io::Result<Self> {
        let ToHost::Open(first_device) = first else {
            return Err(violation("the first message must open a session"));
        };
        let (host, output) = (&replies.shared.host, replies.clone());
        let print = move |line| {
            // A controller that is far behind loses output, and not the results.
            if output.outbox.gate().is_open() {
                output.send(&ToController::Output(line));
            }
        };
        let session = host.open(first_device, Arc::new(print), replies.outbox.gate().clone());
        let most_bytes = MAX_CALL_BYTES
            .saturating_add(Bounds::to_host(&host.limits()).total_bytes.saturating_mul(2));
        Ok(Self {
            replies: replies.clone(),
            session: Arc::new(session),
            requests_while_shut: AtomicU64::new(0),
            unanswered: Budget::new(Scope::Arrays, MAX_UNANSWERED),
            unanswered_bytes: Budget::new(Scope::Arrays, most_bytes),
        })
    }

    fn handle(&self, message: ToHost, size_bytes: usize) -> io::Result<()> {
        let (number, request) = match message {
            ToHost::Open(_) => return Err(violation("the session is already open")),
            ToHost::Request(number, request) => (number, request),
            ToHost::Notice(notice) => {
                self.session.notify(notice);
                return Ok(());
            }
        };
        let gate = self.replies.outbox.read_gate();
        let owed = self
            .unanswered
            .charge(1)
            .and_then(|one| Ok((one, self.unanswered_bytes.charge(size_bytes)?)));
        let (backlog, reading) =
            (self.requests_while_shut.load(Relaxed), self.replies.outbox.gate().is_open());
        self.requests_while_shut.store(if reading { 0 } else { backlog + 1 }, Relaxed);
        let Some(owed) = owed.ok().filter(|_| backlog < MAX_UNANSWERED) else {
            return Err(violation("the controller keeps asking, and does not read the answers"));
        };
        let (replies, call_began) =
            (self.replies.clone(), matches!(request, Request::Call(_)).then(Instant::now));
        let respond: Responder = Box::new(move |response| {
            call_began
                .inspect(|began| replies.shared.metrics.record_call(began.elapsed(), &response));
            replies.answer(number, response);
            drop(owed);
        });
        match request {
            Request::Call(_) | Request::Load(..) | Request::Put(..)
                if *self.replies.shared.stopping.borrow() =>
            {
                respond(Response::Failed(Fault::new(ErrorKind::HostLost, STOPPING)));
            }
            // Their answers may be large. Calls take their place now, and wait at the gate on their devices.
            Request::Read(..) | Request::Census if !gate.is_open() => {
                let (session, gate) = (self.session.clone(), gate.clone());
                tokio::spawn(async move {
                    gate.opened().await;
                    session.submit(request, respond);
                });
            }
            _ => drop(self.session.submit(request, respond)),
        }
        Ok(())
    }

    /// Starts closing the session, and gives a signal for when all that it held is freed.
    fn close(&self) -> oneshot::Receiver<()> {
        let (done, freed) = oneshot::channel();
        self.session.submit(Request::Close, Box::new(|_| _ = done.send(())));
        freed
    }
}

impl Replies {
    fn send(&self, message: &ToController) {
        _ = self.try_send(message);
    }

    fn answer(&self, number: u64, response: Response) {
        if let Err(fault) = self.try_send(&ToController::Response(number, response)) {
            self.send(&ToController::Response(number, Response::Failed(fault.started())));
        }
    }

    fn try_send(&self, message: &ToController) -> Result<(), Fault> {
        if !self.outbox.is_closed() {
            self.outbox.push(Outgoing::new(message, Order::from(message), &self.bounds)?);
        }
        Ok(())
    }
}

async fn next(inbox: &mut Inbox, shared: &Shared) -> io::Result<(ToHost, usize)> {
    let encoded = inbox.next().await?;
    let size_bytes = encoded.size_bytes();
    shared.metrics.received_bytes.inc_by(size_bytes as u64);
    Ok((wire::open(encoded)?, size_bytes))
}

fn violation(why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}
