//! A controller's messages, on their way to its session.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use alongside_protocol::{ErrorKind, Fault, Reply, Request, ToController, ToHost};
use alongside_transport::{Bounds, MAX_CALL_BYTES, MAX_CALLS};
use tokio::sync::oneshot;

use super::ServerState;
use super::connection::STOPPING;
use super::replies::Replies;
use crate::limits::{Budget, Scope};
use crate::schedule::ReadyWork;
use crate::session::Session;

/// Far more than a correct controller has unanswered, even with its removals and reads.
const MAX_UNANSWERED: u64 = 4 * MAX_CALLS as u64;

pub(super) struct Requests {
    shared: Arc<ServerState>,
    replies: Arc<Replies>,
    session: Arc<Session>,
    unanswered: Arc<Budget>,
    unanswered_bytes: Arc<Budget>,
    /// Even small answers pile up, if the controller asks and asks but never reads.
    requests_while_shut: AtomicU64,
}

impl Requests {
    pub(super) fn open(
        shared: &Arc<ServerState>,
        replies: &Arc<Replies>,
        first: ToHost,
    ) -> io::Result<Self> {
        let ToHost::Open(first_device) = first else {
            return Err(violation("the first message must open a session"));
        };
        let (host, output) = (&shared.host, replies.clone());
        let print = move |line| {
            // A controller that is far behind loses output, and not the results.
            if output.writer.queue().gate().is_open() {
                output.send(&ToController::Output(line));
            }
        };
        let session =
            host.open(first_device, Arc::new(print), replies.writer.queue().gate().clone());
        if let Some(heap) = replies.writer.queue().heap() {
            session.make_tensors_in(heap);
        }
        let most_bytes = MAX_CALL_BYTES
            .saturating_add(Bounds::to_host(&host.limits()).total_bytes.saturating_mul(2));
        Ok(Self {
            shared: shared.clone(),
            replies: replies.clone(),
            session: Arc::new(session),
            requests_while_shut: AtomicU64::new(0),
            unanswered: Budget::new(Scope::Arrays, MAX_UNANSWERED),
            unanswered_bytes: Budget::new(Scope::Arrays, most_bytes),
        })
    }

    pub(super) fn handle(
        &self,
        message: ToHost,
        size_bytes: usize,
    ) -> io::Result<Option<ReadyWork>> {
        let (number, request) = match message {
            ToHost::Open(_) => return Err(violation("the session is already open")),
            ToHost::Request(number, request) => (number, request),
            ToHost::Notice(notice) => {
                self.session.notify(notice);
                return Ok(None);
            }
        };
        let gate = self.replies.writer.queue().read_gate();
        let owed = self
            .unanswered
            .charge(1)
            .and_then(|one| Ok((one, self.unanswered_bytes.charge(size_bytes)?)));
        let (backlog, reading) =
            (self.requests_while_shut.load(Relaxed), self.replies.writer.queue().gate().is_open());
        self.requests_while_shut.store(if reading { 0 } else { backlog + 1 }, Relaxed);
        let Some(owed) = owed.ok().filter(|_| backlog < MAX_UNANSWERED) else {
            return Err(violation("the controller keeps asking, and does not read the answers"));
        };
        let (shared, replies) = (self.shared.clone(), self.replies.clone());
        let call_began =
            matches!(request, Request::Call(_) | Request::TimedCall(_)).then(Instant::now);
        let reply = Reply::new(move |response| {
            call_began.inspect(|began| shared.metrics.record_call(began.elapsed(), &response));
            replies.answer(number, response);
            drop(owed);
        });
        match request {
            Request::Call(_)
            | Request::TimedCall(_)
            | Request::Load(..)
            | Request::Bind(..)
            | Request::Put(..)
                if *self.shared.stopping.borrow() =>
            {
                reply.fail(Fault::new(ErrorKind::HostLost, STOPPING));
            }
            // Their answers may be large. Calls take their place now, and wait at the gate on their devices.
            Request::Read(..) | Request::Census if !gate.is_open() => {
                let (session, gate) = (self.session.clone(), gate.clone());
                tokio::spawn(async move {
                    gate.opened().await;
                    session.submit(request, reply);
                });
            }
            _ => return Ok(self.session.submit(request, reply)),
        }
        Ok(None)
    }

    /// Starts closing the session, and gives a signal for when all that it held is freed.
    pub(super) fn close(&self) -> oneshot::Receiver<()> {
        let (done, freed) = oneshot::channel();
        self.session.submit(Request::Close, Reply::new(|_| _ = done.send(())));
        freed
    }
}

fn violation(why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}
