//! An admitted controller's connection, from its first message until all that it owned is freed.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{io, thread};

use alongside_protocol::{Response, ToController, ToHost, Version};
use alongside_transport::{Bounds, ConnectionReader, Socket, Unread, decode_message};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::ServerState;
use super::admission::Admitted;
use super::handover::Handover;
use super::replies::Replies;
use super::requests::Requests;
use crate::schedule::{Caller, ReadyWork};

/// How long the last messages get to reach a controller.
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(2);

/// How many requests that came together are answered with one write.
const REPLIES_TOGETHER: usize = 64;

pub(super) const STOPPING: &str = "the host is shutting down";

struct Connection {
    shared: Arc<ServerState>,
    socket: Socket,
    version: Version,
    replies: Arc<Replies>,
    /// There once the controller has opened its session.
    requests: OnceLock<Requests>,
    handover: Handover<Box<Reading>>,
}

/// What the one thread that reads a connection holds.
struct Reading {
    reader: ConnectionReader,
    /// For why it stopped serving.
    fail: oneshot::Sender<io::Error>,
    /// For when the controller has hung up.
    drain: oneshot::Sender<()>,
}

/// Ends the reading thread, even if the server's tasks are dropped where they stand.
struct HangUp(Socket);

pub(super) async fn serve(admitted: Admitted, peer: String, shared: Arc<ServerState>) {
    let Admitted { socket, reader, writer, version, lease, permit } = admitted;
    tracing::info!(peer, lease = ?lease.length(), protocol = version.number(), "a controller connected");
    shared.metrics.controllers.inc();
    let hang_up = HangUp(socket.clone());
    let replies = Arc::new(Replies::new(writer, version, &shared));
    let sender = replies.clone();
    let mut sending = tokio::spawn(async move { sender.writer.run(lease).await });
    let connection = Arc::new(Connection {
        shared,
        socket,
        version,
        replies,
        requests: OnceLock::new(),
        handover: Handover::new(),
    });
    let Connection { shared, replies, .. } = &*connection;

    let (failed, drained) = connection.start_reading(reader);
    let stopping = async {
        shared.stopped().await;
        connection.close().await;
    };
    let ended = tokio::select! {
        error = failed => error,
        never = connection.replace_held_up_readers() => match never {},
        () = stopping => io::Error::other(STOPPING),
        sent = &mut sending => match sent {
            Ok(Err(error)) => error,
            _ => io::ErrorKind::BrokenPipe.into(),
        },
    };
    let reason = ended.to_string();
    match ended.kind() {
        io::ErrorKind::TimedOut | io::ErrorKind::InvalidData => {
            tracing::warn!(peer, reason, "dropped a controller")
        }
        _ => tracing::info!(peer, reason, "a controller left"),
    }
    replies.send(&ToController::Goodbye(reason));
    replies.writer.close();
    let freed = connection.close();
    // A controller hangs up once it has read the goodbye.
    let sent = async {
        if !sending.is_finished() {
            _ = (&mut sending).await;
        }
    };
    _ = timeout(GOODBYE_TIMEOUT, async { tokio::join!(sent, drained) }).await;
    sending.abort();
    drop(hang_up);
    freed.await;
    shared.metrics.controllers.dec();
    drop(permit);
}

impl Connection {
    /// Reads on a thread of its own, which can spin and run guests without keeping heartbeats waiting.
    /// Gives why it stopped serving, and a signal for when the controller has hung up.
    fn start_reading(
        self: &Arc<Self>,
        reader: ConnectionReader,
    ) -> (impl Future<Output = io::Error> + use<>, oneshot::Receiver<()>) {
        let ((fail, failed), (drain, drained)) = (oneshot::channel(), oneshot::channel());
        let spawned = self.spawn_reader(|_| Some(Box::new(Reading { reader, fail, drain })));
        let failed = async {
            match spawned {
                Ok(_) => failed.await.unwrap_or_else(io::Error::other),
                Err(error) => io::Error::other(format!("the host cannot start a thread: {error}")),
            }
        };
        (failed, drained)
    }

    async fn replace_held_up_readers(self: &Arc<Self>) -> Infallible {
        loop {
            let absence = self.handover.overdue().await;
            // If no thread can start, the old one still has the connection.
            _ = self.spawn_reader(move |this| this.handover.take(absence));
        }
    }

    fn spawn_reader(
        self: &Arc<Self>,
        take: impl FnOnce(&Self) -> Option<Box<Reading>> + Send + 'static,
    ) -> io::Result<()> {
        let (this, runtime) = (self.clone(), Handle::current());
        let read = move || {
            let _runtime = runtime.enter();
            let Some((reading, error)) = take(&this).and_then(|held| this.receive_all(held)) else {
                return;
            };
            let Reading { reader, fail, drain } = *reading;
            this.replies.release();
            _ = fail.send(error);
            reader.discard_rest(&this.socket);
            _ = drain.send(());
        };
        thread::Builder::new().name("alongside-reader".into()).spawn(read).map(drop)
    }

    /// Serves until the connection fails, or until another thread has taken it over.
    fn receive_all(&self, mut reading: Box<Reading>) -> Option<(Box<Reading>, io::Error)> {
        loop {
            self.replies.release();
            for _ in 0..REPLIES_TOGETHER {
                match self.receive(&mut reading.reader) {
                    Ok(Some((work, caller))) => {
                        reading = self.handover.leave_during(reading, || work.dispatch(caller))?;
                    }
                    Ok(None) => {}
                    Err(error) => return Some((reading, error)),
                }
            }
        }
    }

    fn receive(&self, reader: &mut ConnectionReader) -> io::Result<Option<(ReadyWork, Caller)>> {
        let (message, request_bytes) = match self.next(reader) {
            Ok(next) => next,
            Err(error) => {
                let unread = Unread::from_error(error)?;
                self.replies.answer(unread.number, Response::Failed(unread.fault()));
                return Ok(None);
            }
        };
        let Some(requests) = self.requests.get() else {
            let opened = Requests::open(&self.shared, &self.replies, message)?;
            self.requests.get_or_init(|| opened);
            return Ok(None);
        };
        let more_waiting = reader.has_more();
        if more_waiting {
            self.replies.hold();
        }
        let work = requests.handle(message, request_bytes)?;
        Ok(work.map(|work| (work, Caller::Reader { request_bytes, more_waiting })))
    }

    fn next(&self, reader: &mut ConnectionReader) -> io::Result<(ToHost, usize)> {
        let encoded = match reader.take_read()? {
            Some(encoded) => encoded,
            None => {
                self.replies.release();
                reader.wait_next(&self.socket, true)?
            }
        };
        if self.replies.writer.queue().is_closed() {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        let ServerState { metrics, host, .. } = &*self.shared;
        let size_bytes = encoded.size_bytes();
        metrics.received_bytes.inc_by(size_bytes as u64);
        let max_items = Bounds::items_to_host(&host.limits());
        Ok((decode_message(encoded, self.version, max_items)?, size_bytes))
    }

    /// Starts closing the session, if there is one. The future ends when all that it held is freed.
    fn close(&self) -> impl Future<Output = ()> + use<> {
        let freed = self.requests.get().map(Requests::close);
        async {
            if let Some(freed) = freed {
                _ = freed.await;
            }
        }
    }
}

impl Drop for HangUp {
    fn drop(&mut self) {
        self.0.hang_up();
    }
}
