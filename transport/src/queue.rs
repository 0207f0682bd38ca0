//! Messages that wait to be sent, and the order that their frames go in. It does no I/O.

use std::collections::VecDeque;
use std::mem;

use alongside_protocol::Gate;
use alongside_protocol::sync::Mutex;
use bytes::Bytes;

use crate::frame::{Lane, MAX_PAYLOAD_BYTES};
use crate::order::PendingAccesses;
use crate::shared::SLOT_BYTES;
use crate::{Outgoing, SharedHeap};

const CHUNK_BYTES: usize = SLOT_BYTES;

/// From this much waiting, a gate is shut. The large message that is being written does not count.
const FULL_BYTES: u64 = 64 << 20;

/// One connection's unsent messages. Adding one never blocks.
#[derive(Debug, Default)]
pub struct SendQueue {
    lanes: Mutex<Lanes>,
    gate: Gate,
    read_gate: Gate,
    heap: Option<SharedHeap>,
}

#[derive(Debug, Default)]
struct Lanes {
    /// The express lane, already framed.
    express: Vec<u8>,
    /// Large messages, and small ones that must stay behind them.
    background: VecDeque<Outgoing>,
    background_bytes: u64,
    /// The part of those that answers reads.
    shard_bytes: u64,
    accesses: PendingAccesses,
    closed: bool,
}

/// What to write next: `frames`, then `chunk`, which is of the background lane and not yet framed.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    pub(crate) frames: Vec<u8>,
    pub(crate) chunk: Bytes,
}

impl SendQueue {
    pub(crate) fn sharing(heap: Option<SharedHeap>) -> Self {
        Self { heap, ..Self::default() }
    }

    /// Where a tensor can be put so that sending it takes no copy.
    pub fn heap(&self) -> Option<&SharedHeap> {
        self.heap.as_ref()
    }

    /// Adds a message. Once the queue is closed, it is dropped.
    pub fn push(&self, mut message: Outgoing) {
        if let Some(heap) = self.heap.as_ref().filter(|_| !message.is_small()) {
            message.name_shared_parts(heap);
        }
        let mut lanes = self.lanes.lock();
        if lanes.closed {
            return;
        }
        let behind = !lanes.background.is_empty() && lanes.accesses.hold_back(&message.order);
        if message.is_small() && !behind {
            message.frame_into(&mut lanes.express);
        } else {
            lanes.accesses.add(&message.order);
            lanes.background_bytes += message.size_bytes;
            lanes.shard_bytes += message.shard_bytes();
            lanes.background.push_back(message);
        }
        self.set_gates(&lanes);
    }

    pub(crate) fn close(&self) {
        let mut lanes = self.lanes.lock();
        lanes.closed = true;
        self.set_gates(&lanes);
    }

    /// Whether it has been closed.
    pub fn is_closed(&self) -> bool {
        self.lanes.lock().closed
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

    fn set_gates(&self, lanes: &Lanes) {
        let (all, shards) = lanes.waiting_bytes();
        self.gate.set_open(lanes.closed || all - shards < FULL_BYTES);
        self.read_gate.set_open(lanes.closed || all < FULL_BYTES);
    }

    pub(crate) fn has_background(&self) -> bool {
        !self.lanes.lock().background.is_empty()
    }

    /// Fills `batch`, which stays empty if there is nothing to send.
    pub(crate) fn next(&self, batch: &mut Batch) {
        let mut lanes = self.lanes.lock();
        batch.frames.clear();
        batch.frames.shrink_to(MAX_PAYLOAD_BYTES);
        mem::swap(&mut batch.frames, &mut lanes.express);
        batch.chunk = lanes.advance_background(&mut batch.frames);
        self.set_gates(&lanes);
    }
}

impl Lanes {
    /// All that is waiting, and the part of it that answers reads.
    fn waiting_bytes(&self) -> (u64, u64) {
        let (all, shards) =
            self.background.front().map_or((0, 0), |first| (first.size_bytes, first.shard_bytes()));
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
            head.frame_into(frames, Lane::Background);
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
        self.accesses.remove(&message.order);
    }
}
