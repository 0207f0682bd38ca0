//! From bytes, however they are cut, to messages. It does no I/O.

use std::collections::VecDeque;
use std::{fmt, mem};

use alongside_arrays::Buffer;
use bytes::Bytes;
use bytes::buf::Limit;

use super::frame::{self, FrameError, HEADER_BYTES, Kind, Lane, MAX_PAYLOAD_BYTES};
use super::ring::{RingReader, SLOT_BYTES};
use crate::{Encoded, Limits};

/// How large a message may be. Each size is checked before anything is allocated for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// Its body alone.
    pub body_bytes: u64,
    /// Its body and its buffers.
    pub total_bytes: u64,
}

impl Bounds {
    /// What a peer may send before it is trusted.
    pub const STRANGER: Self = Self { body_bytes: 4096, total_bytes: 4096 };

    /// Room for anything that a host with these limits could accept: a call's arguments and its
    /// constructor's, and their tensors.
    pub fn to_host(limits: &Limits) -> Self {
        const SIGNATURES_AND_SHARDINGS: u64 = 64 << 20;
        let body_bytes =
            limits.message_bytes.saturating_mul(2).saturating_add(SIGNATURES_AND_SHARDINGS);
        let bulk_bytes = limits.array_memory_bytes.max(limits.component_bytes);
        Self { body_bytes, total_bytes: body_bytes.saturating_add(bulk_bytes) }
    }

    /// How many items the lists in a message to a host with these limits may have together. A
    /// controller counts each value as 8 bytes of a message, so it refuses a call with more itself.
    pub fn items_to_host(limits: &Limits) -> u64 {
        Self::to_host(limits).body_bytes / 8
    }

    /// Room for a result from each of a host's devices.
    pub fn from_host(limits: &Limits, devices: usize) -> Self {
        let Self { body_bytes, total_bytes } = Self::to_host(limits);
        let times = |bytes: u64| bytes.saturating_mul(devices as u64);
        Self { body_bytes: times(body_bytes), total_bytes: times(total_bytes) }
    }

    /// Checks the lengths of a message's body and then its buffers.
    pub(super) fn check(&self, lengths: &[u64]) -> Result<(), FrameError> {
        let total = lengths.iter().fold(0, |total: u64, length| total.saturating_add(*length));
        for (size, bound) in
            [(lengths.first().copied().unwrap_or(0), self.body_bytes), (total, self.total_bytes)]
        {
            if size > bound {
                return Err(FrameError(format!(
                    "a message of {size} bytes is over the limit of {bound}"
                )));
            }
        }
        Ok(())
    }
}

/// Puts one connection's messages together. After an error it must not be used again.
pub struct Decoder {
    bounds: Bounds,
    header: ([u8; HEADER_BYTES], usize),
    /// The frame in hand, and how much of its payload is still to come.
    frame: Option<(Kind, usize)>,
    payload: Vec<u8>,
    express: Assembly,
    background: Assembly,
    pub(super) ring: Option<RingReader>,
}

/// The message that is arriving on one lane.
#[derive(Default)]
struct Assembly {
    /// The lengths of the parts that are not whole yet.
    lengths: VecDeque<usize>,
    current: Option<Buffer>,
    parts: Vec<Bytes>,
}

impl Decoder {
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
        }
    }

    pub(super) fn set_bounds(&mut self, bounds: Bounds) {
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
                Kind::Chunk(lane) => self.lane(lane).extend(bytes)?,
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
    pub(super) fn fill_chunk<T>(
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
    pub(super) fn is_amid_message(&self) -> bool {
        self.frame.is_some()
            || [&self.express, &self.background].iter().any(|it| !it.lengths.is_empty())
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
                Kind::Whole | Kind::Head(_) => {
                    usize::try_from(self.bounds.body_bytes).unwrap_or(usize::MAX)
                }
                Kind::Chunk(lane) => self.lane(lane).missing()?,
            };
            match most.min(MAX_PAYLOAD_BYTES) {
                most if length > most => Err(FrameError(format!(
                    "a frame of {length} bytes is over the limit of {most}"
                ))),
                _ => Ok((kind, length)),
            }
        }))
    }

    fn end_frame(&mut self, kind: Kind) -> Result<Option<Encoded>, FrameError> {
        let payload = mem::take(&mut self.payload);
        match kind {
            Kind::Heartbeat => Ok(None),
            Kind::Whole => Ok(Some(Encoded { body: payload.into(), bulk: Vec::new() })),
            Kind::Chunk(lane) => Ok(self.lane(lane).finish_part()),
            Kind::Slot => self.take_slot(&payload),
            Kind::Head(lane) => {
                let lengths = match postcard::take_from_bytes::<Vec<u64>>(&payload) {
                    Ok((lengths, [])) if !lengths.is_empty() && !lengths.contains(&0) => lengths,
                    _ => return Err(FrameError("a message's head is malformed".into())),
                };
                self.bounds.check(&lengths)?;
                let lengths =
                    lengths.into_iter().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
                match mem::replace(&mut self.lane(lane).lengths, lengths.collect()).is_empty() {
                    true => Ok(None),
                    false => Err(FrameError("a message began before the last had ended".into())),
                }
            }
        }
    }

    fn take_slot(&mut self, payload: &[u8]) -> Result<Option<Encoded>, FrameError> {
        let Some(ring) = &mut self.ring else {
            return Err(FrameError(
                "a chunk is said to be in shared memory, but there is none".into(),
            ));
        };
        let fitting = 1..=self.background.missing()?.min(SLOT_BYTES);
        let length = payload.try_into().ok().map(|it| u32::from_le_bytes(it) as usize);
        let length = length.filter(|it| fitting.contains(it)).ok_or_else(|| {
            FrameError(format!("a chunk in shared memory must have 1 to {} bytes", fitting.end()))
        })?;
        ring.take(self.background.buffer()?.room(length));
        Ok(self.background.finish_part())
    }
}

impl Assembly {
    /// How much of the part in hand is still to come.
    fn missing(&self) -> Result<usize, FrameError> {
        let length = self
            .lengths
            .front()
            .ok_or_else(|| FrameError("a chunk belongs to no message".into()))?;
        Ok(length - self.current.as_ref().map_or(0, |buffer| buffer.len()))
    }

    /// The part in hand, with room for all of it.
    fn buffer(&mut self) -> Result<&mut Buffer, FrameError> {
        // Reserving costs only addresses. Pages are used as the bytes arrive.
        let length = self.lengths.front().copied().unwrap_or(0);
        let buffer = self.current.take().map_or_else(|| Buffer::with_capacity(length), Ok);
        Ok(self.current.insert(buffer.map_err(unallocated)?))
    }

    fn extend(&mut self, bytes: &[u8]) -> Result<(), FrameError> {
        self.buffer()?.extend_from_slice(bytes).map_err(unallocated)
    }

    fn finish_part(&mut self) -> Option<Encoded> {
        let whole = self.current.take_if(|buffer| Some(&buffer.len()) == self.lengths.front())?;
        self.parts.push(whole.freeze());
        self.lengths.pop_front();
        if !self.lengths.is_empty() {
            return None;
        }
        let mut parts = mem::take(&mut self.parts).into_iter();
        Some(Encoded { body: parts.next()?, bulk: parts.collect() })
    }
}

fn unallocated(error: alongside_arrays::Error) -> FrameError {
    FrameError(error.to_string())
}

fn take<'a>(input: &mut &'a [u8], most: usize) -> &'a [u8] {
    let (taken, rest) = input.split_at(most.min(input.len()));
    *input = rest;
    taken
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoder").field("bounds", &self.bounds).finish_non_exhaustive()
    }
}
