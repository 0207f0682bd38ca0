//! Packing records into this device's part of a batch.

use std::collections::BTreeMap;
use std::ops::Range;

use alongside_guest::Tensor;
use alongside_guest::ndarray::{ArrayView2, s};
use anyhow::{Result, anyhow};

use crate::encoder::Encoder;
use crate::order::Order;
use crate::progress::{Piece, Progress};

/// The part of each batch that a device holds.
pub struct Share {
    pub rows: Range<u32>,
    pub columns: Range<usize>,
    /// How many columns a whole batch has.
    pub length: usize,
}

pub struct Packer {
    order: Order,
    encoder: Encoder,
    share: Share,
    /// By row, the record that did not fit: a long one is tokenized only once.
    unfinished: BTreeMap<u32, Encoded>,
}

struct Encoded {
    /// The epoch, and the turn in it.
    time: (u32, u32),
    record: u32,
    ids: Vec<i32>,
}

impl Packer {
    pub fn new(order: Order, encoder: Encoder, share: Share) -> Self {
        Self { order, encoder, share, unfinished: BTreeMap::new() }
    }

    /// The tokens, segments and positions of the batch at `before`, and the progress after it.
    pub fn pack(&mut self, before: &Progress) -> Result<([Tensor; 3], Progress)> {
        let Share { rows, length, .. } = &self.share;
        let (length, turns) = (*length, self.order.records());
        let shape = (rows.len(), length);
        let [mut tokens, mut segments, mut positions] =
            [(); 3].map(|()| Vec::<i32>::with_capacity(rows.len() * length));
        self.order.close_files();
        let mut after = Progress { step: before.step + 1, rows: BTreeMap::new(), ..*before };
        for number in rows.clone() {
            let mut row = before.row(number)?.clone();
            let end = tokens.len() + length;
            while tokens.len() < end
                && let Some(Piece { turn, from }) = row.take(before.height, turns)
            {
                let encoded = self.encoded(number, turn, before)?;
                let Encoded { record, ids, .. } = &encoded;
                let to = ids.len().min(from + end - tokens.len());
                tokens.extend_from_slice(ids.get(from..to).unwrap_or_default());
                segments.resize(tokens.len(), *record as i32 + 1);
                positions.extend(from as i32..to as i32);
                if to < ids.len() {
                    row.put_back(Piece { turn, from: to });
                    self.unfinished.insert(number, encoded);
                }
            }
            for plane in [&mut tokens, &mut segments, &mut positions] {
                plane.resize(end, 0);
            }
            after.rows.insert(number, row);
        }
        let own = |plane: &[i32]| -> Result<Tensor> {
            let rows = ArrayView2::from_shape(shape, plane).map_err(|error| anyhow!("{error}"))?;
            Ok(Tensor::from_array(&rows.slice(s![.., self.share.columns.clone()])))
        };
        Ok(([own(&tokens)?, own(&segments)?, own(&positions)?], after))
    }

    /// Whether the rows that `progress` knows of have nothing more to give.
    pub fn is_done(&self, progress: &Progress) -> bool {
        progress.rows.values().all(|row| row.is_done(self.order.records()))
    }

    fn encoded(&mut self, row: u32, turn: u32, before: &Progress) -> Result<Encoded> {
        let time = (before.epoch, turn);
        if let Some(kept) = self.unfinished.remove(&row).filter(|kept| kept.time == time) {
            return Ok(kept);
        }
        let wants = || before.wants(self.share.rows.clone());
        let encode = |text: &str| self.encoder.encode(text);
        let (record, ids) = self.order.read(before.epoch, turn, wants, encode)?;
        Ok(Encoded { time, record, ids })
    }
}
