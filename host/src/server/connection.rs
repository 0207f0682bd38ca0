//! An admitted controller's connection, from its first message until all that it owned is freed.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{io, thread};

use alongside_protocol::{ToController, ToHost, Version};
use alongside_transport::{Bounds, ConnectionReader, Socket, decode_message};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::ServerState;
use super::admission::Admitted;
use super::replies::Replies;
use super::requests::Requests;
use crate::schedule::Caller;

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
    let connection =
        Arc::new(Connection { shared, socket, version, replies, requests: OnceLock::new() });
    let Connection { shared, replies, .. } = &*connection;

    let (failed, drained) = connection.start_reading(reader);
    let stopping = async {
        shared.stopped().await;
        connection.close().await;
    };
    let ended = tokio::select! {
        error = failed => error,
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
        mut reader: ConnectionReader,
    ) -> (impl Future<Output = io::Error> + use<>, oneshot::Receiver<()>) {
        let ((fail, failed), (drain, drained)) = (oneshot::channel(), oneshot::channel());
        let (this, runtime) = (self.clone(), Handle::current());
        let spawned = thread::Builder::new().name("alongside-reader".into()).spawn(move || {
            let _runtime = runtime.enter();
            let Err(error) = this.receive_all(&mut reader);
            this.replies.release();
            _ = fail.send(error);
            reader.discard_rest(&this.socket);
            _ = drain.send(());
        });
        let failed = async {
            match spawned {
                Ok(_) => failed.await.unwrap_or_else(io::Error::other),
                Err(error) => io::Error::other(format!("the host cannot start a thread: {error}")),
            }
        };
        (failed, drained)
    }

    fn receive_all(&self, reader: &mut ConnectionReader) -> io::Result<Infallible> {
        let opened = Requests::open(&self.shared, &self.replies, self.next(reader)?.0)?;
        let requests = self.requests.get_or_init(|| opened);
        loop {
            for _ in 0..REPLIES_TOGETHER {
                let (message, size_bytes) = self.next(reader)?;
                let more_waiting = reader.has_more();
                if more_waiting {
                    self.replies.hold();
                }
                if let Some(work) = requests.handle(message, size_bytes)? {
                    work.dispatch(Caller::Reader { request_bytes: size_bytes, more_waiting });
                }
            }
            self.replies.release();
        }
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
