//! The link to a host in another process, which outlives any one connection to it.
//!
//! When a connection ends, its unanswered requests fail, and the next request that could use a new
//! connection makes one. Only components and their bindings are ever sent twice. The host then knows
//! nothing of the old objects and arrays, and says so.

mod reopen;
mod state;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{io, mem};

use alongside_arrays::Device;
use alongside_protocol::sync::Mutex;
use alongside_protocol::{
    ErrorKind, Fault, Gpu, Notice, OutputSink, Reply, Request, ToController, ToHost, Version,
    printable,
};
use alongside_transport::{MessageEncoder, SendError, SharedHeap};
use tokio::runtime::Handle;
use tokio::sync::Notify;

use self::state::{BURST, Connected, Phase, Prepared, State, Unsent};
use super::dial::{Connection, Dialer};
use super::receiver::{BackgroundReading, Receiver};
use super::sharing::share_tensors;
use crate::link::{Link, ReadyWork};

pub(super) struct RemoteLink {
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

impl RemoteLink {
    pub(super) fn open(
        runtime: &Handle,
        dialer: Dialer,
        connection: Connection,
        first_device: Device,
        output: OutputSink,
    ) -> Arc<Self> {
        let link = Arc::new(Self {
            dialer,
            runtime: runtime.clone(),
            first_device,
            devices: connection.welcome.devices.clone(),
            encoder: Mutex::new(connection.encoder),
            output,
            next_number: AtomicU64::new(0),
            state: Mutex::new(State::new()),
            hang_up: Notify::new(),
        });
        link.open_session(&connection);
        runtime.spawn(link.clone().serve(connection));
        link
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

    fn heap(&self) -> Option<SharedHeap> {
        let Phase::Up(Connected { writer, .. }) = &self.state.lock().phase else { return None };
        writer.queue().heap().cloned()
    }

    fn number(&self) -> u64 {
        self.next_number.fetch_add(1, Relaxed)
    }

    async fn reconnect(self: Arc<Self>) {
        match self.dialer.dial_until(Duration::ZERO).await {
            Ok(connection) if connection.welcome.devices == self.devices => {
                tracing::info!(host = %self.dialer.address, "connected to a host again");
                *self.encoder.lock() = connection.encoder;
                self.open_session(&connection);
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
        let Connection { receiver, sending, .. } = &mut connection;
        let link = self.clone();
        let mut receiving = pin!(receiver.start_background(move |message| link.receive(message)));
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
    fn receiver(&self) -> Option<Arc<Receiver>> {
        let mut state = self.state.lock();
        let Phase::Up(Connected { receiver, .. }) = &state.phase else { return None };
        let receiver = receiver.clone();
        if mem::take(&mut state.sent_since_wait) > BURST {
            State::flush(state);
        }
        Some(receiver)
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

impl Link for Arc<RemoteLink> {
    fn request(&self, mut request: Request, mut reply: Reply) -> Option<ReadyWork> {
        // What a lost host held is gone, so there is no need to reach it for these.
        let needs_host = !matches!(request, Request::Remove(..) | Request::Close);
        let closes = matches!(request, Request::Close);
        if closes {
            let link = self.clone();
            reply = Reply::new(move |response| {
                link.hang_up.notify_one();
                reply.send(response);
            });
        }
        if let Err(fault) = share_tensors(&mut request, || self.heap()) {
            reply.fail(fault);
            return None;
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

    fn poll_answers(&self) {
        if let Some(receiver) = self.receiver() {
            receiver.poll_answers(|message| self.receive(message));
        }
    }

    fn read_in_background(&self) -> Option<BackgroundReading> {
        self.receiver().map(|receiver| receiver.read_in_background())
    }
}
