//! A shuffle of records that can only be read in order.
//!
//! An epoch shuffles the sections, and takes blocks from a few of them by turns. Each run of those
//! blocks is a *window*, whose records are shuffled. A device reads a window once, and keeps the
//! records of its own rows. Snapshots hold turns, so this order must never change.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use anyhow::{Context, Result, anyhow, ensure};
use xxhash_rust::xxh3::Xxh3Default;

use crate::corpus::{CHANGED, Corpus, Placed};
use crate::records::Records;
use crate::shuffle::record_at;
use crate::survey::absorb;

const SECTIONS_AT_ONCE: usize = 8;

pub struct Record {
    pub number: u32,
    pub line: u64,
    pub text: String,
}

pub struct Windows {
    pub bytes: u64,
    seed: Option<u64>,
    /// The epoch that `plan` and `kept` are of.
    epoch: Option<u32>,
    plan: Vec<Window>,
    /// By their turns.
    kept: HashMap<u32, Record>,
    /// The sections that are partly read, each with the block that comes next in it.
    open: VecDeque<(usize, Records)>,
}

#[derive(Default)]
struct Window {
    turns: Range<u32>,
    /// In the files' order.
    blocks: Vec<usize>,
    text_bytes: u64,
}

impl Windows {
    pub fn new(bytes: u64, seed: Option<u64>) -> Self {
        let (plan, kept, open) = Default::default();
        Self { bytes, seed, epoch: None, plan, kept, open }
    }

    pub fn record<W: Fn(u32) -> bool>(
        &mut self,
        corpus: &Corpus,
        epoch: u32,
        turn: u32,
        wants: impl FnOnce() -> W,
    ) -> Result<&Record> {
        if self.epoch.replace(epoch) != Some(epoch) {
            self.plan = plan(corpus, self.bytes, self.seed, epoch);
            self.kept.clear();
        }
        if !self.kept.contains_key(&turn) {
            let wants = wants();
            self.kept.retain(|turn, _| wants(*turn));
            let window = self.plan.partition_point(|window| window.turns.end <= turn);
            self.read(corpus, epoch, window, wants)?;
        }
        self.kept.get(&turn).context("this device has no row that wants the record")
    }

    fn read(
        &mut self,
        corpus: &Corpus,
        epoch: u32,
        nth: usize,
        wants: impl Fn(u32) -> bool,
    ) -> Result<()> {
        let Window { turns, blocks, .. } = &self.plan[nth];
        // The first window has the seed itself, so a corpus that fits it is shuffled as any other.
        let seed = self.seed.map(|seed| seed ^ ((nth as u64) << 32));
        let place_of = |turn: u32| {
            let (offset, count) = (turn - turns.start, turns.len() as u32);
            seed.map_or(offset, |seed| record_at(offset, count, seed, epoch))
        };
        let wanted = turns.clone().filter(|turn| wants(*turn));
        let wanted: HashMap<_, _> = wanted.map(|turn| (place_of(turn), turn)).collect();
        let mut places = 0..;
        for &block in blocks {
            let name = &corpus.files[corpus.blocks[block].file].name;
            let turn_of_next = || wanted.get(&places.next()?).copied();
            let records = read_block(corpus, &mut self.open, block, turn_of_next);
            self.kept.extend(records.map_err(|error| anyhow!("{name}: {error}"))?);
        }
        Ok(())
    }
}

fn plan(corpus: &Corpus, window_bytes: u64, seed: Option<u64>, epoch: u32) -> Vec<Window> {
    let mut first = 0;
    let sections = Vec::from_iter(corpus.blocks.chunk_by(share_section).map(|blocks| {
        first += blocks.len();
        first - blocks.len()..first
    }));
    let count = sections.len() as u32;
    let shuffled =
        (0..count).map(|nth| seed.map_or(nth, |seed| record_at(nth, count, !seed, epoch)));
    let mut waiting = shuffled.map(|nth| sections[nth as usize].clone());
    let at_once = if seed.is_some() { SECTIONS_AT_ONCE } else { 1 };
    let mut active = VecDeque::from_iter(waiting.by_ref().take(at_once));

    let (mut windows, mut window) = (Vec::new(), Window::default());
    while let Some(mut section) = active.pop_front() {
        let Some(nth) = section.next() else {
            active.extend(waiting.next());
            continue;
        };
        active.push_back(section);
        let block = &corpus.blocks[nth].block;
        if window.text_bytes + block.text_bytes > window_bytes && !window.blocks.is_empty() {
            let next = Window { turns: window.turns.end..window.turns.end, ..Window::default() };
            windows.push(std::mem::replace(&mut window, next));
        }
        window.blocks.push(nth);
        window.turns.end += block.records;
        window.text_bytes += block.text_bytes;
    }
    windows.push(window);
    windows.iter_mut().for_each(|window| window.blocks.sort_unstable());
    windows
}

/// Those of a block's records that have a turn. `turn_of_next` is called once for each record.
fn read_block(
    corpus: &Corpus,
    open: &mut VecDeque<(usize, Records)>,
    nth: usize,
    mut turn_of_next: impl FnMut() -> Option<u32>,
) -> Result<Vec<(u32, Record)>> {
    let placed @ Placed { file, first_record, block } = &corpus.blocks[nth];
    let position = open.iter().position(|(next, _)| *next == nth);
    let mut source = match position.and_then(|position| open.remove(position)) {
        Some((_, source)) => source,
        None => Records::section(&corpus.files[*file], &corpus.field, block.section)?,
    };
    while source.number() < block.lines_before && source.visit_next(None, |_, _| ())? {}

    let (mut hash, mut records) = (Xxh3Default::new(), Vec::new());
    for number in *first_record..first_record + block.records {
        let (turn, mut kept) = (turn_of_next(), None);
        source.visit_next(turn.map(|_| &*corpus.field), |bytes, text| {
            absorb(&mut hash, bytes);
            kept = turn.map(|turn| (turn, text.to_owned()));
        })?;
        let line = source.number();
        records.extend(kept.map(|(turn, text)| (turn, Record { number, line, text })));
    }
    ensure!(hash.digest() == block.hash, CHANGED);

    if corpus.blocks.get(nth + 1).is_some_and(|next| share_section(placed, next)) {
        open.truncate(2 * SECTIONS_AT_ONCE);
        open.push_front((nth + 1, source));
    }
    Ok(records)
}

fn share_section(one: &Placed, other: &Placed) -> bool {
    (one.file, one.block.section) == (other.file, other.block.section)
}
