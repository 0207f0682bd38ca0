//! Writing a connection: at once on the sender's own thread where that needs no waiting, and else in a task.

use std::future::poll_fn;
use std::io::IoSlice;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io, mem};

use alongside_protocol::sync::Mutex;
use bytes::Buf;
use tokio::io::AsyncWrite;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::frame::{self, Kind, Lane};
use crate::queue::Batch;
use crate::shared::RingWriter;
use crate::{ByteStream, Lease, SendQueue, SharedHeap, spin};

/// The sending half of a connection.
pub struct WriteHalf {
    pub(crate) stream: tokio::io::WriteHalf<Box<dyn ByteStream>>,
    pub(crate) ring: Option<RingWriter>,
    pub(crate) heap: Option<SharedHeap>,
}

/// Writes a queue's messages to a connection.
pub struct ConnectionWriter {
    queue: SendQueue,
    state: Mutex<WriteState>,
    wake_task: Notify,
}

struct WriteState {
    half: WriteHalf,
    batch: Batch,
    /// How much of the batch's frames has been written.
    written: usize,
    /// Whether the batch has yet to be written and flushed.
    busy: bool,
    on_write: Box<dyn Fn(usize) + Send>,
}

impl ConnectionWriter {
    /// `on_write` is told the size of each write, to the stream or to its ring.
    pub fn new(mut half: WriteHalf, on_write: impl Fn(usize) + Send + 'static) -> Self {
        let (queue, on_write) = (SendQueue::sharing(half.heap.take()), Box::new(on_write));
        let state = WriteState { half, batch: Batch::default(), written: 0, busy: false, on_write };
        Self { queue, state: state.into(), wake_task: Notify::new() }
    }

    /// Where messages wait for the next [`flush`](Self::flush).
    pub fn queue(&self) -> &SendQueue {
        &self.queue
    }

    /// Gets all waiting messages on their way. It never blocks.
    pub fn flush(&self) {
        let sent = self.state.try_lock().is_some_and(|mut state| {
            !state.busy && !self.queue.has_background() && state.try_send(&self.queue)
        });
        if !sent {
            self.flush_later();
        }
    }

    /// Leaves the waiting messages to the task, which sends those that follow soon with the same write.
    pub fn flush_later(&self) {
        self.wake_task.notify_one();
    }

    /// Takes no more messages. Those that it has are still sent.
    pub fn close(&self) {
        self.queue.close();
        self.wake_task.notify_one();
    }

    /// Writes whatever a flush could not, and heartbeats, until it is closed and empty.
    pub async fn run(&self, lease: Lease) -> io::Result<()> {
        let bound = async |poll: fn(&mut WriteState, &mut Context<'_>) -> Poll<io::Result<()>>| {
            let step = poll_fn(|context| poll(&mut self.state.lock(), context));
            timeout(lease.patience(), step).await.map_err(|_| lease.expired("read nothing"))?
        };
        loop {
            let open = !self.queue.is_closed();
            if self.state.lock().refill(&self.queue) {
                bound(WriteState::poll_step).await?;
                // A peer that keeps up would otherwise keep the runtime's other tasks waiting.
                tokio::task::yield_now().await;
            } else if !open {
                return bound(WriteState::poll_shutdown).await;
            } else if timeout(lease.heartbeat_interval(), self.wake_task.notified()).await.is_err()
            {
                self.state.lock().add_heartbeat();
                self.queue.heap().inspect(|heap| heap.trim());
            }
        }
    }
}

impl WriteState {
    /// Takes the next batch, unless the last is unfinished. Says whether there is anything to write.
    fn refill(&mut self, queue: &SendQueue) -> bool {
        if !self.busy {
            queue.next(&mut self.batch);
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
        if self.half.ring.as_mut().is_some_and(|ring| ring.put(chunk)) {
            let length = mem::take(chunk).len();
            (self.on_write)(length);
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
    fn try_send(&mut self, queue: &SendQueue) -> bool {
        self.refill(queue);
        while self.busy
            && matches!(self.poll_step(&mut spin::no_wake_context()), Poll::Ready(Ok(())))
        {}
        !self.busy
    }

    /// Writes once, and flushes if that was the end of the batch.
    fn poll_step(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Self { half, batch: Batch { frames, chunk }, written, .. } = self;
        let mut stream = Pin::new(&mut half.stream);
        if *written < frames.len() || !chunk.is_empty() {
            let slices = [IoSlice::new(&frames[*written..]), IoSlice::new(chunk)];
            let count = ready!(stream.as_mut().poll_write_vectored(context, &slices))?;
            if count == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            (self.on_write)(count);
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
        Pin::new(&mut self.half.stream).poll_shutdown(context)
    }
}

impl fmt::Debug for WriteHalf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WriteHalf").field("ring", &self.ring).finish_non_exhaustive()
    }
}

impl fmt::Debug for ConnectionWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConnectionWriter").field("queue", &self.queue).finish_non_exhaustive()
    }
}
