//! Writing a connection: at once on the sender's own thread where that needs no waiting, and else in a task.

use std::future::poll_fn;
use std::io::IoSlice;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io, mem};

use bytes::Buf;
use parking_lot::Mutex;
use tokio::io::{AsyncWrite, WriteHalf};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::frame::{self, Kind, Lane};
use super::outbox::Batch;
use super::ring::RingWriter;
use super::{Lease, Outbox, Stream};
use crate::spin;

/// The sending half of a connection.
pub struct Writer {
    pub(super) stream: WriteHalf<Box<dyn Stream>>,
    pub(super) ring: Option<RingWriter>,
}

/// Takes an outbox's messages to a connection.
pub struct Courier {
    outbox: Outbox,
    desk: Mutex<Desk>,
    stirred: Notify,
}

struct Desk {
    writer: Writer,
    batch: Batch,
    /// How much of the batch's frames has been written.
    written: usize,
    /// Whether the batch has yet to be written and flushed.
    busy: bool,
    count: Box<dyn Fn(usize) + Send>,
}

impl Courier {
    /// `count` is told the size of each write, to the stream or to its ring.
    pub fn new(writer: Writer, count: impl Fn(usize) + Send + 'static) -> Self {
        let count = Box::new(count);
        let desk = Desk { writer, batch: Batch::default(), written: 0, busy: false, count };
        Self { outbox: Outbox::default(), desk: desk.into(), stirred: Notify::new() }
    }

    /// Where messages wait for the next [`flush`](Self::flush).
    pub fn outbox(&self) -> &Outbox {
        &self.outbox
    }

    /// Gets all waiting messages on their way. It never blocks.
    pub fn flush(&self) {
        let sent = self.desk.try_lock().is_some_and(|mut desk| {
            !desk.busy && !self.outbox.has_background() && desk.try_send(&self.outbox)
        });
        if !sent {
            self.flush_later();
        }
    }

    /// Leaves the waiting messages to the task, which sends those that follow soon with the same write.
    pub fn flush_later(&self) {
        self.stirred.notify_one();
    }

    /// Takes no more messages. Those that it has are still sent.
    pub fn close(&self) {
        self.outbox.close();
        self.stirred.notify_one();
    }

    /// Writes whatever a flush could not, and heartbeats, until it is closed and empty.
    pub async fn run(&self, lease: Lease) -> io::Result<()> {
        let bound = async |poll: fn(&mut Desk, &mut Context<'_>) -> Poll<io::Result<()>>| {
            let step = poll_fn(|context| poll(&mut self.desk.lock(), context));
            timeout(lease.patience(), step).await.map_err(|_| lease.expired("read nothing"))?
        };
        loop {
            let open = !self.outbox.is_closed();
            if self.desk.lock().refill(&self.outbox) {
                bound(Desk::poll_step).await?;
                // A peer that keeps up would otherwise keep the runtime's other tasks waiting.
                tokio::task::yield_now().await;
            } else if !open {
                return bound(Desk::poll_shutdown).await;
            } else if timeout(lease.heartbeat_interval(), self.stirred.notified()).await.is_err() {
                self.desk.lock().add_heartbeat();
            }
        }
    }
}

impl Desk {
    /// Takes the next batch, unless the last is unfinished. Says whether there is anything to write.
    fn refill(&mut self, outbox: &Outbox) -> bool {
        if !self.busy {
            outbox.next(&mut self.batch);
            self.frame_chunk();
            (self.written, self.busy) = (0, !self.batch.frames.is_empty());
        }
        self.busy
    }

    /// Moves the batch's chunk to the ring if that has room, and else leaves it to follow its header.
    fn frame_chunk(&mut self) {
        let Batch { frames, chunk } = &mut self.batch;
        if chunk.is_empty() {
            return;
        }
        if self.writer.ring.as_mut().is_some_and(|ring| ring.put(chunk)) {
            let length = mem::take(chunk).len();
            (self.count)(length);
            frame::append(frames, Kind::Slot, &frame::length(length));
        } else {
            frames.extend(frame::header(Kind::Chunk(Lane::Background), chunk.len()));
        }
    }

    fn add_heartbeat(&mut self) {
        if !self.busy {
            frame::append(&mut self.batch.frames, Kind::Heartbeat, &[]);
            self.busy = true;
        }
    }

    /// Says whether a whole batch could be written without waiting. An error is left for the task to
    /// meet again.
    fn try_send(&mut self, outbox: &Outbox) -> bool {
        self.refill(outbox);
        while self.busy && matches!(self.poll_step(&mut spin::glance()), Poll::Ready(Ok(()))) {}
        !self.busy
    }

    /// Writes once, and flushes if that was the end of the batch.
    fn poll_step(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Self { writer, batch: Batch { frames, chunk }, written, .. } = self;
        let mut stream = Pin::new(&mut writer.stream);
        if *written < frames.len() || !chunk.is_empty() {
            let slices = [IoSlice::new(&frames[*written..]), IoSlice::new(chunk)];
            let count = ready!(stream.as_mut().poll_write_vectored(context, &slices))?;
            if count == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            (self.count)(count);
            let of_frames = count.min(frames.len() - *written);
            *written += of_frames;
            chunk.advance(count - of_frames);
        }
        if *written == frames.len() && chunk.is_empty() {
            ready!(stream.poll_flush(context))?;
            self.busy = false;
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.writer.stream).poll_shutdown(context)
    }
}

impl fmt::Debug for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("ring", &self.ring).finish_non_exhaustive()
    }
}

impl fmt::Debug for Courier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Courier").field("outbox", &self.outbox).finish_non_exhaustive()
    }
}
