//! Messages that wait to be sent, and the order that their frames go in. It does no I/O.

use std::collections::VecDeque;
use std::mem;

use bytes::Bytes;
use parking_lot::Mutex;
use serde::Serialize;
use smallvec::SmallVec;

use super::frame::{self, Kind, Lane, MAX_PAYLOAD_BYTES};
use super::order::Claims;
use super::ring::SLOT_BYTES;
use super::{Bounds, Order};
use crate::{Encoded, ErrorKind, Fault, Gate, encode};

/// A larger message goes a chunk at a time, with the express lane's between any two.
const EXPRESS_BYTES: u64 = 512 << 10;
const CHUNK_BYTES: usize = SLOT_BYTES;

/// From this much waiting, a gate is shut. The large message that is being written does not count.
const FULL_BYTES: u64 = 64 << 20;

/// A message that is ready to be sent.
#[derive(Debug)]
pub struct Outgoing {
    /// The head's payload, until it has been sent. A message with only a small body needs none.
    head: Option<Vec<u8>>,
    /// The body and the buffers, last first.
    parts: SmallVec<[Bytes; 1]>,
    size_bytes: u64,
    order: Order,
}

/// One connection's unsent messages. Adding one never blocks.
#[derive(Debug, Default)]
pub struct Outbox {
    queue: Mutex<Queue>,
    gate: Gate,
    read_gate: Gate,
}

#[derive(Debug, Default)]
struct Queue {
    /// The express lane, already framed.
    express: Vec<u8>,
    /// Large messages, and small ones that must stay behind them.
    background: VecDeque<Outgoing>,
    background_bytes: u64,
    /// The part of those that answers reads.
    shard_bytes: u64,
    claims: Claims,
    closed: bool,
}

/// What to write next: `frames`, then `chunk`, which is of the background lane and not yet framed.
#[derive(Debug, Default)]
pub(super) struct Batch {
    pub(super) frames: Vec<u8>,
    pub(super) chunk: Bytes,
}

impl Outgoing {
    /// Encodes a message, unless it is more than the other side would take.
    pub fn new<M: Serialize>(message: &M, order: Order, bounds: &Bounds) -> Result<Self, Fault> {
        let refuse = |why: String| {
            Fault::new(ErrorKind::Limit, format!("the message cannot be sent: {why}"))
        };
        let Encoded { body, bulk } = encode(message).map_err(refuse)?;
        let parts: SmallVec<[_; 1]> = bulk.into_iter().rev().chain([body]).collect();
        let lengths: SmallVec<[_; 8]> = parts.iter().rev().map(|part| part.len() as u64).collect();
        bounds.check(&lengths).map_err(|error| refuse(error.to_string()))?;
        let size_bytes = lengths.iter().sum();
        let head =
            (parts.len() > 1 || size_bytes > EXPRESS_BYTES).then(|| postcard::to_stdvec(&lengths));
        let head = head.transpose().map_err(|error| refuse(error.to_string()))?;
        if head.as_ref().is_some_and(|head| head.len() > MAX_PAYLOAD_BYTES) {
            return Err(refuse(format!("it holds {} separate tensors and lists", lengths.len())));
        }
        Ok(Self { head, parts, size_bytes, order })
    }

    /// Appends all of its frames, on the express lane.
    pub fn frame_into(self, frames: &mut Vec<u8>) {
        let kind = match &self.head {
            Some(head) => {
                frame::append(frames, Kind::Head(Lane::Express), head);
                Kind::Chunk(Lane::Express)
            }
            None => Kind::Whole,
        };
        for chunk in self.parts.iter().rev().flat_map(|part| part.chunks(MAX_PAYLOAD_BYTES)) {
            frame::append(frames, kind, chunk);
        }
    }

    fn shard_bytes(&self) -> u64 {
        if self.order.shards { self.size_bytes } else { 0 }
    }

    fn is_small(&self) -> bool {
        self.size_bytes <= EXPRESS_BYTES
    }
}

impl Outbox {
    /// Adds a message. Once the outbox is closed, it is dropped.
    pub fn push(&self, message: Outgoing) {
        let mut queue = self.queue.lock();
        if queue.closed {
            return;
        }
        let behind = !queue.background.is_empty() && queue.claims.hold_back(&message.order);
        if message.is_small() && !behind {
            message.frame_into(&mut queue.express);
        } else {
            queue.claims.add(&message.order);
            queue.background_bytes += message.size_bytes;
            queue.shard_bytes += message.shard_bytes();
            queue.background.push_back(message);
        }
        self.set_gates(&queue);
    }

    pub(super) fn close(&self) {
        let mut queue = self.queue.lock();
        queue.closed = true;
        self.set_gates(&queue);
    }

    /// Whether it has been closed.
    pub fn is_closed(&self) -> bool {
        self.queue.lock().closed
    }

    /// Shut while the peer is far behind with its reading. Large answers to reads do not count, so
    /// that fetching arrays holds up no call.
    pub fn gate(&self) -> &Gate {
        &self.gate
    }

    /// As [`gate`](Self::gate), but those count too.
    pub fn read_gate(&self) -> &Gate {
        &self.read_gate
    }

    fn set_gates(&self, queue: &Queue) {
        let (all, shards) = queue.waiting_bytes();
        self.gate.set_open(queue.closed || all - shards < FULL_BYTES);
        self.read_gate.set_open(queue.closed || all < FULL_BYTES);
    }

    pub(super) fn has_background(&self) -> bool {
        !self.queue.lock().background.is_empty()
    }

    /// Fills `batch`, which stays empty if there is nothing to send.
    pub(super) fn next(&self, batch: &mut Batch) {
        let mut queue = self.queue.lock();
        batch.frames.clear();
        batch.frames.shrink_to(MAX_PAYLOAD_BYTES);
        mem::swap(&mut batch.frames, &mut queue.express);
        batch.chunk = queue.advance_background(&mut batch.frames);
        self.set_gates(&queue);
    }
}

impl Queue {
    /// All that is waiting, and the part of it that answers reads.
    fn waiting_bytes(&self) -> (u64, u64) {
        let (all, shards) =
            self.background.front().map_or((0, 0), |it| (it.size_bytes, it.shard_bytes()));
        (self.express.len() as u64 + self.background_bytes - all, self.shard_bytes - shards)
    }

    /// Frames what is next in the background, and gives the payload of a chunk that is to follow.
    fn advance_background(&mut self, frames: &mut Vec<u8>) -> Bytes {
        while frames.len() < CHUNK_BYTES
            && let Some(small) = self.background.pop_front_if(|message| message.is_small())
        {
            self.release(&small);
            small.frame_into(frames);
        }
        let Some(large) = self.background.front_mut().filter(|message| !message.is_small()) else {
            return Bytes::new();
        };
        if let Some(head) = large.head.take() {
            frame::append(frames, Kind::Head(Lane::Background), &head);
        }
        let chunk = large
            .parts
            .last_mut()
            .map(|part| part.split_to(part.len().min(CHUNK_BYTES)))
            .unwrap_or_default();
        if large.parts.last().is_some_and(Bytes::is_empty) {
            large.parts.pop();
        }
        if let Some(sent) = self.background.pop_front_if(|message| message.parts.is_empty()) {
            self.release(&sent);
        }
        chunk
    }

    fn release(&mut self, message: &Outgoing) {
        self.background_bytes -= message.size_bytes;
        self.shard_bytes -= message.shard_bytes();
        self.claims.remove(&message.order);
    }
}
