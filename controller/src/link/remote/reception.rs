//! Who reads a connection: a thread that is kept for it, or the callers themselves.
//!
//! An answer that the keeper reads has to wake two threads, and one that a spinning caller reads has
//! to wake none. So the keeper stands aside for as long as callers keep looking, and comes back when
//! one of them goes to sleep, or after a pause in which none has looked.

use std::convert::Infallible;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use alongside_protocol::{Encoded, ToController, Version};
use alongside_transport::{ConnectionReader, Socket, decode_message};
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// An answer that nobody is waiting for may lie unread for twice this.
const PAUSE: Duration = Duration::from_millis(1);

/// The most that a caller takes of others' answers before it looks for its own again.
const MESSAGES_AT_A_GLANCE: usize = 64;

pub(super) struct Reception {
    socket: Socket,
    version: Version,
    desk: Mutex<Desk>,
    keeper: OnceLock<Thread>,
    /// Whether a caller has looked since the keeper last asked.
    glanced: AtomicBool,
    /// How many are waiting without looking.
    sleepers: Arc<AtomicUsize>,
}

enum Desk {
    Open(Box<ConnectionReader>),
    /// With the cause, if it was a caller that met it.
    Closed(Option<io::Error>),
}

/// Keeps a connection's keeper reading.
pub(crate) struct Reliance(Arc<AtomicUsize>);

impl Reception {
    pub(super) fn new(socket: Socket, reader: ConnectionReader, version: Version) -> Arc<Self> {
        Arc::new(Self {
            socket,
            version,
            desk: Mutex::new(Desk::Open(reader.into())),
            keeper: OnceLock::new(),
            glanced: AtomicBool::new(false),
            sleepers: Arc::default(),
        })
    }

    /// Starts the keeper. The future gives why the connection ended, once nothing more can be received.
    pub(super) fn keep<F: Fn(ToController) -> io::Result<()> + Send + 'static>(
        self: &Arc<Self>,
        receive: F,
    ) -> impl Future<Output = io::Error> + use<F> {
        let (this, (fail, failed)) = (self.clone(), oneshot::channel());
        let spawned = thread::Builder::new().name("alongside-reader".into()).spawn(move || {
            this.keeper.get_or_init(thread::current);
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
    pub(super) fn glance(&self, receive: impl Fn(ToController) -> io::Result<()>) {
        self.glanced.store(true, SeqCst);
        let Some(mut desk) = self.desk.try_lock() else { return };
        let Desk::Open(reader) = &mut *desk else { return };
        let receive = |encoded| receive(self.decode(encoded)?);
        let mut take = || {
            reader.try_next()?.map_or(Ok(()), receive)?;
            for _ in 1..MESSAGES_AT_A_GLANCE {
                let Some(message) = reader.take_read()? else { break };
                receive(message)?;
            }
            Ok(())
        };
        if let Err(error) = take() {
            *desk = Desk::Closed(Some(error));
            self.recall();
        }
    }

    pub(super) fn rely(&self) -> Reliance {
        self.sleepers.fetch_add(1, SeqCst);
        self.recall();
        Reliance(self.sleepers.clone())
    }

    pub(super) fn hang_up(&self) {
        self.socket.hang_up();
        self.recall();
    }

    fn decode(&self, encoded: Encoded) -> io::Result<ToController> {
        // The host has held each device's result to its limits, and the reader their sum.
        decode_message(encoded, self.version, u64::MAX)
    }

    fn recall(&self) {
        self.glanced.store(false, SeqCst);
        self.keeper.get().map(Thread::unpark);
    }

    fn read_all(&self, receive: impl Fn(ToController) -> io::Result<()>) -> io::Result<Infallible> {
        let receive = |encoded| receive(self.decode(encoded)?);
        loop {
            let mut desk = self.desk.lock();
            let read = match &mut *desk {
                Desk::Open(reader) => reader.wait_next(&self.socket, false).and_then(receive),
                Desk::Closed(cause) => {
                    Err(cause.take().unwrap_or(io::ErrorKind::BrokenPipe.into()))
                }
            };
            read.inspect_err(|_| *desk = Desk::Closed(None))?;
            drop(desk);
            while self.glanced.swap(false, SeqCst) && self.sleepers.load(SeqCst) == 0 {
                thread::park_timeout(PAUSE);
            }
        }
    }
}

impl Drop for Reliance {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}
