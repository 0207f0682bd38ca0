//! Who reads a connection: a background thread, or the callers themselves.
//!
//! An answer that the background thread reads has to wake two threads. One that a spinning caller
//! reads has to wake none. So the background thread pauses for as long as callers keep polling. It
//! goes on when one of them goes to sleep, or when none has polled for a while.

use std::convert::Infallible;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use alongside_protocol::sync::Mutex;
use alongside_protocol::{Encoded, Response, ToController, Version};
use alongside_transport::{ConnectionReader, Socket, Unread, decode_message};
use tokio::sync::oneshot;

/// An answer that nobody is waiting for may lie unread for twice this.
const PAUSE: Duration = Duration::from_millis(1);

/// The most that a caller takes of others' answers before it looks for its own again.
const MESSAGES_PER_POLL: usize = 64;

pub(super) struct Receiver {
    socket: Socket,
    version: Version,
    reader_state: Mutex<ReaderState>,
    background: OnceLock<Thread>,
    /// Whether a caller has polled since the background thread last asked.
    polled: AtomicBool,
    /// How many callers are waiting without polling.
    sleepers: Arc<AtomicUsize>,
}

enum ReaderState {
    Open(Box<ConnectionReader>),
    /// With the cause, if it was a caller that met it.
    Closed(Option<io::Error>),
}

/// Keeps a connection's background thread reading.
pub(crate) struct BackgroundReading(Arc<AtomicUsize>);

impl Receiver {
    pub(super) fn new(socket: Socket, reader: ConnectionReader, version: Version) -> Arc<Self> {
        Arc::new(Self {
            socket,
            version,
            reader_state: Mutex::new(ReaderState::Open(reader.into())),
            background: OnceLock::new(),
            polled: AtomicBool::new(false),
            sleepers: Arc::default(),
        })
    }

    /// Starts the background thread. The future gives the reason why the connection ended, once
    /// nothing more can be received.
    pub(super) fn start_background<F: Fn(ToController) -> io::Result<()> + Send + 'static>(
        self: &Arc<Self>,
        receive: F,
    ) -> impl Future<Output = io::Error> + use<F> {
        let (this, (fail, failed)) = (self.clone(), oneshot::channel());
        let spawned = thread::Builder::new().name("alongside-reader".into()).spawn(move || {
            this.background.get_or_init(thread::current);
            let Err(error) = this.read_all(receive);
            _ = fail.send(error);
        });
        async {
            match spawned {
                Ok(_) => failed.await.unwrap_or_else(io::Error::other),
                Err(error) => io::Error::other(format!("no thread can start to read it: {error}")),
            }
        }
    }

    /// Receives what has come, unless another thread is doing so.
    pub(super) fn poll_answers(&self, receive: impl Fn(ToController) -> io::Result<()>) {
        self.polled.store(true, SeqCst);
        let Some(mut reader_state) = self.reader_state.try_lock() else { return };
        let ReaderState::Open(reader) = &mut *reader_state else { return };
        let receive = |encoded| receive(self.decode(encoded)?);
        let mut take = || {
            reader.try_next()?.map_or(Ok(()), receive)?;
            for _ in 1..MESSAGES_PER_POLL {
                let Some(message) = reader.take_read()? else { break };
                receive(message)?;
            }
            Ok(())
        };
        if let Err(error) = take() {
            *reader_state = ReaderState::Closed(Some(error));
            self.wake_background();
        }
    }

    pub(super) fn read_in_background(&self) -> BackgroundReading {
        self.sleepers.fetch_add(1, SeqCst);
        self.wake_background();
        BackgroundReading(self.sleepers.clone())
    }

    pub(super) fn hang_up(&self) {
        self.socket.hang_up();
        self.wake_background();
    }

    fn decode(&self, encoded: Encoded) -> io::Result<ToController> {
        // The host has held each device's result to its limits, and the reader their sum.
        decode_message(encoded, self.version, u64::MAX).or_else(|error| {
            let unread = Unread::from_error(error)?;
            Ok(ToController::Response(unread.number, Response::Failed(unread.fault().started())))
        })
    }

    fn wake_background(&self) {
        self.polled.store(false, SeqCst);
        self.background.get().map(Thread::unpark);
    }

    fn read_all(&self, receive: impl Fn(ToController) -> io::Result<()>) -> io::Result<Infallible> {
        let receive = |encoded| receive(self.decode(encoded)?);
        loop {
            let mut reader_state = self.reader_state.lock();
            let read = match &mut *reader_state {
                ReaderState::Open(reader) => {
                    reader.wait_next(&self.socket, false).and_then(receive)
                }
                ReaderState::Closed(cause) => {
                    Err(cause.take().unwrap_or(io::ErrorKind::BrokenPipe.into()))
                }
            };
            read.inspect_err(|_| *reader_state = ReaderState::Closed(None))?;
            drop(reader_state);
            while self.polled.swap(false, SeqCst) && self.sleepers.load(SeqCst) == 0 {
                thread::park_timeout(PAUSE);
            }
        }
    }
}

impl Drop for BackgroundReading {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}
