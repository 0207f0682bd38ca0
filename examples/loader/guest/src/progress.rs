//! How far an epoch has got.
//!
//! Each record has a *turn* in the epoch's order. Of a batch's `n` rows, row `r` takes turns `r`,
//! `r + n`, `r + 2n` and so on. Nothing here knows of devices, so any device can take over any row,
//! and replicas agree without a word between them.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::ops::Range;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

/// Where the rows stand before one batch.
#[derive(Clone, Serialize, Deserialize)]
pub struct Progress {
    pub epoch: u32,
    /// Which batch of the epoch comes next.
    pub step: u64,
    /// How many rows a whole batch has.
    pub height: u32,
    /// The rows that this device knows of, by their numbers.
    pub rows: BTreeMap<u32, Row>,
}

/// What a row has yet to give.
#[derive(Clone, Serialize, Deserialize)]
pub struct Row {
    /// What comes first: the rest of a record that did not fit, and any inherited by `resize`.
    owed: VecDeque<Piece>,
    next_turn: u64,
}

/// A record from one of its tokens on.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Piece {
    pub turn: u32,
    pub from: usize,
}

impl Progress {
    pub fn start(epoch: u32, height: u32) -> Self {
        Self { epoch, step: 0, height, rows: rows_from(0, height) }
    }

    pub fn row(&self, number: u32) -> Result<&Row> {
        self.rows.get(&number).ok_or_else(|| {
            anyhow!("row {number} was another device's; `learn` all devices' `rows` before `open`")
        })
    }

    /// Tells whether any of these rows has yet to give a turn.
    pub fn wants(&self, rows: Range<u32>) -> impl Fn(u32) -> bool {
        let pieces = self.rows.range(rows.clone()).flat_map(|(_, row)| &row.owed);
        let owed: HashSet<_> = pieces.map(|piece| piece.turn).collect();
        let height = u64::from(self.height);
        let next_turns = self.rows.range(rows).map(|(_, row)| row.next_turn);
        let next: HashMap<_, _> = next_turns.map(|turn| (turn % height, turn)).collect();
        move |turn| {
            let is_ahead = |next: &u64| *next <= turn.into();
            next.get(&(u64::from(turn) % height)).is_some_and(is_ahead) || owed.contains(&turn)
        }
    }

    /// Deals all that is left of an epoch of `records` to another number of rows.
    pub fn resize(&mut self, height: u32, records: u32) -> Result<()> {
        if height == self.height {
            return Ok(());
        }
        let old = (0..self.height).map(|it| self.row(it).cloned()).collect::<Result<Vec<_>>>()?;
        // Rows move at different speeds. No row has been past this turn, and the gaps before it
        // are few enough to list.
        let frontier = old.iter().map(|row| row.next_turn).max().unwrap_or(0).min(records.into());
        let gaps = old.into_iter().flat_map(|mut row| {
            let stride = self.height;
            std::iter::from_fn(move || row.take(stride, frontier as u32))
        });
        let mut rows = rows_from(frontier, height);
        for (piece, number) in gaps.zip((0..height).cycle()) {
            rows.entry(number).and_modify(|row| row.owed.push_back(piece));
        }
        (self.height, self.rows) = (height, rows);
        Ok(())
    }
}

fn rows_from(turn: u64, height: u32) -> BTreeMap<u32, Row> {
    let row = |number| Row { owed: VecDeque::new(), next_turn: turn + u64::from(number) };
    (0..height).map(|number| (number, row(number))).collect()
}

impl Row {
    /// The next piece, where a batch has `height` rows and an epoch has `turns`.
    pub fn take(&mut self, height: u32, turns: u32) -> Option<Piece> {
        self.owed.pop_front().or_else(|| {
            let turn = u32::try_from(self.next_turn).ok().filter(|&turn| turn < turns)?;
            self.next_turn += u64::from(height);
            Some(Piece { turn, from: 0 })
        })
    }

    pub fn put_back(&mut self, piece: Piece) {
        self.owed.push_front(piece);
    }

    pub fn is_done(&self, turns: u32) -> bool {
        self.owed.is_empty() && self.next_turn >= turns.into()
    }
}
