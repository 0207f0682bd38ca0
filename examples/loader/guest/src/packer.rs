//! Packing records into this device's part of a batch.

use std::collections::BTreeMap;
use std::ops::Range;

use alongside_guest::Tensor;
use alongside_guest::ndarray::{Array3, s};
use anyhow::Result;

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
        let mut planes = Array3::<i32>::zeros((3, rows.len(), length));
        let mut after = Progress { step: before.step + 1, rows: BTreeMap::new(), ..*before };
        for (nth, number) in rows.clone().enumerate() {
            let mut row = before.row(number)?.clone();
            let mut column = 0;
            while column < length
                && let Some(Piece { turn, from }) = row.take(before.height, turns)
            {
                let encoded = self.encoded(number, turn, before)?;
                let Encoded { record, ids, .. } = &encoded;
                let to = ids.len().min(from + length - column);
                for (position, &id) in ids.iter().enumerate().take(to).skip(from) {
                    planes[(0, nth, column)] = id;
                    planes[(1, nth, column)] = *record as i32 + 1;
                    planes[(2, nth, column)] = position as i32;
                    column += 1;
                }
                if to < ids.len() {
                    row.put_back(Piece { turn, from: to });
                    self.unfinished.insert(number, encoded);
                }
            }
            after.rows.insert(number, row);
        }
        let own =
            |plane| Tensor::from_array(&planes.slice(s![plane, .., self.share.columns.clone()]));
        Ok(([0_usize, 1, 2].map(own), after))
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
