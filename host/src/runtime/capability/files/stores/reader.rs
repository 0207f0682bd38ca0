//! Reading one version of an object, in blocks that are requested ahead of the guest.
//!
//! The longer a guest has read without seeking, the further ahead the reader is. So a guest that
//! reads a header costs one small request, and one that reads everything keeps several under way.

use std::collections::VecDeque;
use std::ops::Range;

use alongside_protocol::Fault;
use bytes::Bytes;
use futures_util::{FutureExt, TryStreamExt};
use object_store::{Error, GetOptions, ObjectMeta};

use super::place::Place;
use crate::limits::Charge;
use crate::runtime::capability::network::{Task, causes};

const MIN_BLOCK_BYTES: u64 = 256 << 10;
const MAX_BLOCK_BYTES: u64 = 8 << 20;
const MAX_BLOCKS: u64 = 4;

/// Up to this, a read is short only at the object's end, as it is for a local file.
const WHOLE_READ_BYTES: u64 = 64 << 10;
const MAX_READ_BYTES: u64 = 1 << 20;

pub(super) struct Reader {
    place: Place,
    object: ObjectMeta,
    /// Each begins where the one before it ends.
    blocks: VecDeque<Block>,
    /// Where the guest last went outside the blocks.
    run_start: u64,
}

struct Block {
    range: Range<u64>,
    contents: Contents,
    _charge: Charge,
}

enum Contents {
    Requested(Task<object_store::Result<Pieces>>),
    Arrived(Result<Pieces, Fault>),
}

/// Bytes as the network gave them, each with its offset in the object.
type Pieces = Vec<(u64, Bytes)>;

impl Reader {
    pub(super) fn new(place: Place, object: ObjectMeta) -> Self {
        Self { place, object, blocks: VecDeque::new(), run_start: 0 }
    }

    pub(super) fn is_end(&self, offset: u64) -> bool {
        offset >= self.object.size
    }

    /// Waits until [`read`](Self::read) has something to say. It can be cancelled.
    pub(super) async fn wait(&mut self, offset: u64) -> Result<(), Fault> {
        self.go_to(offset)?;
        let end = offset.saturating_add(WHOLE_READ_BYTES);
        for Block { contents, .. } in self.blocks.iter_mut().filter(|block| block.range.start < end)
        {
            if let Contents::Requested(task) = contents {
                *contents =
                    Contents::Arrived(task.await.map_err(|error| fault(&self.place, &error)));
            }
        }
        Ok(())
    }

    /// The bytes from `offset`, or none if they have not come yet.
    pub(super) fn read(&mut self, offset: u64, length: u64) -> Result<Vec<u8>, Fault> {
        if self.wait(offset).now_or_never().transpose()?.is_none() {
            return Ok(Vec::new());
        }
        let length = length.min(MAX_READ_BYTES).min(self.object.size.saturating_sub(offset));
        let (mut bytes, end) = (Vec::with_capacity(to_usize(length)), offset + length);
        for block in self.blocks.iter().take_while(|block| block.range.start < end) {
            let Contents::Arrived(pieces) = &block.contents else { break };
            let pieces = pieces.as_ref().map_err(Fault::clone)?;
            let first = pieces.partition_point(|(start, _)| *start <= offset).saturating_sub(1);
            for (start, piece) in pieces[first..].iter().take_while(|(start, _)| *start < end) {
                let within = |at: u64| to_usize(at.saturating_sub(*start)).min(piece.len());
                bytes.extend_from_slice(&piece[within(offset)..within(end)]);
            }
        }
        Ok(bytes)
    }

    /// Makes the first block the one that holds `offset`, and requests those that should follow.
    fn go_to(&mut self, offset: u64) -> Result<(), Fault> {
        let next = self.blocks.back().map(|last| last.range.end);
        let passed = self.blocks.iter().position(|block| block.range.contains(&offset));
        self.blocks.drain(..passed.unwrap_or(self.blocks.len()));
        if passed.is_none() && next != Some(offset) {
            self.run_start = offset;
        }
        let run_bytes = offset.saturating_sub(self.run_start);
        let allowance = self.place.mount.allowance.clone();
        let affordable = (allowance.read_ahead.left() + self.held_bytes()) / MAX_BLOCKS;
        let most_bytes = run_bytes.min(affordable).clamp(MIN_BLOCK_BYTES, MAX_BLOCK_BYTES);
        let block_bytes = 1 << most_bytes.ilog2();
        let wanted = (1 + run_bytes / (MIN_BLOCK_BYTES / 2)).min(MAX_BLOCKS);
        loop {
            let start = self.blocks.back().map_or(offset, |last| last.range.end);
            let left = self.object.size.saturating_sub(start);
            let is_needed = start - offset < WHOLE_READ_BYTES;
            if left == 0 || !is_needed && self.blocks.len() as u64 >= wanted {
                break;
            }
            // A store does less work for a range that lies within one of its own parts.
            let length = (block_bytes - start % block_bytes).max(MIN_BLOCK_BYTES).min(left);
            let charge = match allowance.read_ahead.charge(to_usize(length)) {
                Ok(charge) => charge,
                Err(_) if is_needed => {
                    allowance.memory.charge(to_usize(MIN_BLOCK_BYTES.min(left)))?
                }
                Err(_) => break,
            };
            let range = start..start + charge.amount() as u64;
            let contents = Contents::Requested(self.request(range.clone()));
            self.blocks.push_back(Block { range, contents, _charge: charge });
        }
        Ok(())
    }

    fn held_bytes(&self) -> u64 {
        self.blocks.iter().map(|block| block.range.end - block.range.start).sum()
    }

    /// The pieces that come cover all of `range`, and nothing else.
    fn request(&self, range: Range<u64>) -> Task<object_store::Result<Pieces>> {
        let opened = self.object.clone();
        self.place.request(|client, key| async move {
            let (if_match, wanted) = (opened.e_tag.clone(), Some(range.clone().into()));
            let options = GetOptions { if_match, range: wanted, ..GetOptions::default() };
            let answer = client.get_opts(&key, options).await?;
            // Not every store obeys `If-Match`.
            if !is_same_version(&answer.meta, &opened) {
                return Err(Error::Precondition { path: key.into(), source: "it differs".into() });
            }
            let (mut stream, mut pieces, mut end) = (answer.into_stream(), Vec::new(), range.start);
            while end <= range.end
                && let Some(piece) = stream.try_next().await?
            {
                let start = end;
                end = end.saturating_add(piece.len() as u64);
                pieces.push((start, piece));
            }
            if end != range.end {
                let source = format!("bytes {range:?} were requested, and it sent up to {end}");
                return Err(Error::Generic { store: "store", source: source.into() });
            }
            Ok(pieces)
        })
    }
}

fn is_same_version(one: &ObjectMeta, other: &ObjectMeta) -> bool {
    (one.size, &one.e_tag) == (other.size, &other.e_tag)
        && (one.e_tag.is_some() || one.last_modified == other.last_modified)
}

fn fault(place: &Place, error: &Error) -> Fault {
    let is_change =
        |error: &Error| matches!(error, Error::Precondition { .. } | Error::NotFound { .. });
    if causes(error).filter_map(|cause| cause.downcast_ref()).any(is_change) {
        place.fault("read", "it was changed or removed while it was open")
    } else {
        place.failure("read", error)
    }
}

pub(super) fn to_usize(bytes: u64) -> usize {
    bytes.try_into().unwrap_or(usize::MAX)
}
