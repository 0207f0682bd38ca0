//! From bytes, however they are cut, to messages. It does no I/O.

use std::collections::VecDeque;
use std::{fmt, mem};

use alongside_arrays::Buffer;
use alongside_protocol::Encoded;
use alongside_protocol::allocation::OutOfMemory;
use bytes::Bytes;
use bytes::buf::Limit;

use crate::Bounds;
use crate::frame::{self, FrameError, HEADER_BYTES, Kind, Lane, MAX_PAYLOAD_BYTES, PLACE_BYTES};
use crate::shared::{PeerHeap, RingReader, SLOT_BYTES};
use crate::unread::START_BYTES;

/// Puts one connection's messages together. After an error it must not be used again.
pub struct FrameDecoder {
    bounds: Bounds,
    header: ([u8; HEADER_BYTES], usize),
    /// The frame in hand, and how much of its payload is still to come.
    frame: Option<(Kind, usize)>,
    payload: Vec<u8>,
    express: Assembly,
    background: Assembly,
    pub(crate) ring: Option<RingReader>,
    pub(crate) heap: Option<PeerHeap>,
}

/// The message that is arriving on one lane.
#[derive(Default)]
struct Assembly {
    /// The lengths of the parts that are not whole yet.
    lengths: VecDeque<usize>,
    current: Option<Buffer>,
    parts: Vec<Bytes>,
    /// The buffers that lie in the peer's heap, with their indices, ascending.
    shared: Vec<(usize, Bytes)>,
    /// There once a part has found no memory. The rest of the message is then counted, and not kept.
    dropping: Option<Dropping>,
}

struct Dropping {
    cause: OutOfMemory,
    /// The first bytes of the body, which say whose request must fail.
    start: Vec<u8>,
    in_body: bool,
    /// How much of the part in hand has passed.
    passed: usize,
}

impl FrameDecoder {
    /// A decoder for the start of a stream of frames.
    pub fn new(bounds: Bounds) -> Self {
        let (express, background) = Default::default();
        Self {
            bounds,
            header: Default::default(),
            frame: None,
            payload: Vec::new(),
            express,
            background,
            ring: None,
            heap: None,
        }
    }

    pub(crate) fn set_bounds(&mut self, bounds: Bounds) {
        self.bounds = bounds;
    }

    /// Takes bytes from the front of `input` until a message is whole, or none are left.
    pub fn feed(&mut self, input: &mut &[u8]) -> Result<Option<Encoded>, FrameError> {
        loop {
            let Some((kind, missing)) =
                self.frame.take().map(Ok).or_else(|| self.start_frame(input)).transpose()?
            else {
                return Ok(None);
            };
            let bytes = take(input, missing);
            match kind {
                Kind::Chunk(lane) => self.lane(lane).extend(bytes),
                _ => self.payload.extend(bytes),
            }
            if bytes.len() < missing {
                self.frame = Some((kind, missing - bytes.len()));
                return Ok(None);
            }
            if let Some(message) = self.end_frame(kind)? {
                return Ok(Some(message));
            }
        }
    }

    /// If the next bytes belong in a message's buffer, lets `read` put them straight there. Then the
    /// decoder must be fed, if only with nothing.
    pub(crate) fn fill_chunk<T>(
        &mut self,
        read: impl FnOnce(Limit<&mut Vec<u8>>) -> T,
    ) -> Option<T> {
        let (kind @ Kind::Chunk(lane), missing @ 1..) = self.frame? else { return None };
        let buffer = self.lane(lane).current.as_mut()?;
        let before = buffer.len();
        let outcome = read(buffer.room(missing));
        self.frame = Some((kind, missing - (buffer.len() - before)));
        Some(outcome)
    }

    /// Whether a message has begun, and not yet ended.
    pub(crate) fn is_amid_message(&self) -> bool {
        self.frame.is_some()
            || [&self.express, &self.background].iter().any(|lane| !lane.lengths.is_empty())
    }

    fn lane(&mut self, lane: Lane) -> &mut Assembly {
        match lane {
            Lane::Express => &mut self.express,
            Lane::Background => &mut self.background,
        }
    }

    fn start_frame(&mut self, input: &mut &[u8]) -> Option<Result<(Kind, usize), FrameError>> {
        let (header, filled) = &mut self.header;
        let bytes = take(input, HEADER_BYTES - *filled);
        header[*filled..][..bytes.len()].copy_from_slice(bytes);
        *filled += bytes.len();
        if *filled < HEADER_BYTES {
            return None;
        }
        let (header, _) = mem::take(&mut self.header);
        Some(frame::parse(header).and_then(|(kind, length)| {
            let most = match kind {
                Kind::Heartbeat => 0,
                Kind::Slot => size_of::<u32>(),
                Kind::Places(lane) => self.lane(lane).lengths.len() * PLACE_BYTES,
                Kind::Whole | Kind::Head(_) => {
                    usize::try_from(self.bounds.body_bytes).unwrap_or(usize::MAX)
                }
                Kind::Chunk(lane) => self.lane(lane).missing()?,
            };
            let limit_bytes = most.min(MAX_PAYLOAD_BYTES);
            if length > limit_bytes {
                return Err(FrameError::FrameTooLarge { size_bytes: length, limit_bytes });
            }
            Ok((kind, length))
        }))
    }

    fn end_frame(&mut self, kind: Kind) -> Result<Option<Encoded>, FrameError> {
        let payload = mem::take(&mut self.payload);
        match kind {
            Kind::Heartbeat => Ok(None),
            Kind::Whole => Ok(Some(Encoded::new(payload, Vec::new()))),
            Kind::Chunk(lane) => Ok(self.lane(lane).finish_part()),
            Kind::Slot => self.take_slot(&payload),
            Kind::Places(lane) => self.take_places(lane, &payload).map(|()| None),
            Kind::Head(lane) => {
                let lengths = match postcard::take_from_bytes::<Vec<u64>>(&payload) {
                    Ok((lengths, [])) if !lengths.is_empty() && !lengths.contains(&0) => lengths,
                    _ => return Err(FrameError::MalformedHead),
                };
                self.bounds.check(&lengths)?;
                let lengths =
                    lengths.into_iter().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
                match mem::replace(&mut self.lane(lane).lengths, lengths.collect()).is_empty() {
                    true => Ok(None),
                    false => Err(FrameError::EarlyHead),
                }
            }
        }
    }

    fn take_places(&mut self, lane: Lane, payload: &[u8]) -> Result<(), FrameError> {
        let heap = self.heap.as_ref().ok_or(FrameError::NoSharedMemory)?;
        let Assembly { lengths, current, parts, shared, dropping } = match lane {
            Lane::Express => &mut self.express,
            Lane::Background => &mut self.background,
        };
        let has_begun = current.is_some() || dropping.is_some() || parts.len() + shared.len() > 0;
        let (places, rest) = payload.as_chunks::<PLACE_BYTES>();
        if has_begun || !rest.is_empty() {
            return Err(FrameError::MalformedPlaces);
        }
        for &[a, b, c, d, first @ ..] in places {
            let [index, first] =
                [[a, b, c, d], first].map(|word| u32::from_le_bytes(word) as usize);
            let ascends = shared.last().is_none_or(|(last, _)| *last < index);
            let length = lengths.get_mut(index + 1).filter(|_| ascends).map(mem::take);
            let bytes = length.and_then(|length| heap.receive(first, length));
            shared.push((index, bytes.ok_or(FrameError::MalformedPlaces)?));
        }
        lengths.retain(|length| *length > 0);
        Ok(())
    }

    fn take_slot(&mut self, payload: &[u8]) -> Result<Option<Encoded>, FrameError> {
        let ring = self.ring.as_mut().ok_or(FrameError::NoSharedMemory)?;
        let limit_bytes = self.background.missing()?.min(SLOT_BYTES);
        let length = payload.try_into().map_or(0, u32::from_le_bytes) as usize;
        if !(1..=limit_bytes).contains(&length) {
            return Err(FrameError::BadSlotLength { limit_bytes });
        }
        match self.background.buffer() {
            Some(buffer) => ring.take(buffer.room(length)),
            None => {
                let mut start = [0; START_BYTES];
                let start = &mut start[..length.min(START_BYTES)];
                ring.take(&mut *start);
                self.background.skip(start, length);
            }
        }
        Ok(self.background.finish_part())
    }
}

impl Assembly {
    /// How much of the part in hand is still to come.
    fn missing(&self) -> Result<usize, FrameError> {
        let length = self.lengths.front().ok_or(FrameError::StrayChunk)?;
        let held = self.current.as_ref().map_or(0, |buffer| buffer.len());
        Ok(length - self.dropping.as_ref().map_or(held, |dropping| dropping.passed))
    }

    /// The part in hand, with room for all of it, unless the message is being dropped.
    fn buffer(&mut self) -> Option<&mut Buffer> {
        if self.current.is_none() && self.dropping.is_none() {
            // Reserving costs only addresses. Pages are used as the bytes arrive.
            let length = self.lengths.front().copied().unwrap_or(0);
            self.current = Buffer::with_capacity(length).ok();
            if self.current.is_none() {
                let parts = mem::take(&mut self.parts);
                let start = parts.iter().take(1).flatten().take(START_BYTES).copied().collect();
                let (cause, in_body) = (OutOfMemory(length), parts.is_empty());
                self.dropping = Some(Dropping { cause, start, in_body, passed: 0 });
            }
        }
        self.current.as_mut()
    }

    fn extend(&mut self, bytes: &[u8]) {
        match self.buffer() {
            // A frame is never longer than what is missing, so the buffer does not grow.
            Some(buffer) => _ = buffer.extend_from_slice(bytes),
            None => self.skip(bytes, bytes.len()),
        }
    }

    /// Lets `length` bytes pass, which begin with `first`.
    fn skip(&mut self, first: &[u8], length: usize) {
        let Some(Dropping { start, in_body, passed, .. }) = &mut self.dropping else { return };
        if *in_body {
            start.extend(first.iter().take(START_BYTES - start.len()));
        }
        *passed += length;
    }

    fn finish_part(&mut self) -> Option<Encoded> {
        if self.missing() != Ok(0) {
            return None;
        }
        self.parts.extend(self.current.take().map(Buffer::freeze));
        if let Some(dropping) = &mut self.dropping {
            (dropping.in_body, dropping.passed) = (false, 0);
        }
        self.lengths.pop_front();
        if !self.lengths.is_empty() {
            return None;
        }
        let shared = mem::take(&mut self.shared);
        if let Some(Dropping { cause, start, .. }) = self.dropping.take() {
            return Some(Encoded { dropped: Some(cause), ..Encoded::new(start, Vec::new()) });
        }
        let mut parts = mem::take(&mut self.parts).into_iter();
        let mut message = Encoded::new(parts.next()?, Vec::new());
        for (index, bytes) in shared {
            message.bulk.extend(parts.by_ref().take(index - message.bulk.len()));
            message.bulk.push(bytes);
            message.shared.push(index);
        }
        message.bulk.extend(parts);
        Some(message)
    }
}

fn take<'a>(input: &mut &'a [u8], most: usize) -> &'a [u8] {
    let (taken, rest) = input.split_at(most.min(input.len()));
    *input = rest;
    taken
}

impl fmt::Debug for FrameDecoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FrameDecoder").field("bounds", &self.bounds).finish_non_exhaustive()
    }
}
