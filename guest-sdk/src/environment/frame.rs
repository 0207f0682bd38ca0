//! What a device's environments last reported, laid out as `wit/1.1.0/environments.wit` says.

use std::array;
use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::{Autoreset, Step, Value};

const OBSERVATIONS: usize = 2;
const FINALS: usize = 3;

/// A bit beside `terminated`, only ever set within a step.
const SITS_OUT: u8 = 2;

/// It is kept in the form in which it is returned, so a step costs one copy of it.
#[derive(Serialize, Deserialize)]
pub(super) struct Frame {
    rows: usize,
    /// The bytes of one value in each column.
    widths: [usize; 6],
    bytes: Vec<u8>,
}

impl Frame {
    pub(super) fn new(rows: usize, observation_bytes: usize, has_finals: bool) -> Self {
        let final_bytes = if has_finals { observation_bytes } else { 0 };
        let widths = [4, 4, observation_bytes, final_bytes, 1, 1];
        let size = rows.checked_mul(widths.iter().sum()).expect("the frame fits a guest's memory");
        Self { rows, widths, bytes: vec![0; size] }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(super) fn row_count(&self) -> usize {
        self.rows
    }

    /// Whether it has room for the same values as `other`.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.widths == other.widths
    }

    pub(super) fn copy_row(&mut self, row: usize, source: &mut Self, source_row: usize) {
        let widths = self.widths;
        for ((to, from), width) in self.split().into_iter().zip(source.split()).zip(widths) {
            to[row * width..][..width].copy_from_slice(&from[source_row * width..][..width]);
        }
    }

    /// Puts the start of an episode in one row.
    pub(super) fn start(&mut self, row: usize, observation: &impl Value) {
        let widths = self.widths;
        for (nth, (column, width)) in self.split().into_iter().zip(widths).enumerate() {
            let cell = &mut column[row * width..][..width];
            match nth {
                OBSERVATIONS | FINALS if width > 0 => write(cell, observation),
                _ => cell.fill(0),
            }
        }
    }

    /// Does for the first `rows` all of a step that needs no environment: counts it, applies the
    /// time limit, and marks those that sit it out. It has no branch, so it vectorizes.
    pub(super) fn begin_step(
        &mut self,
        rows: usize,
        autoreset: Autoreset,
        limit_of: impl Fn(usize) -> u32,
    ) {
        let stands_still = u8::from(autoreset == Autoreset::Disabled);
        let goes_on = u8::from(autoreset == Autoreset::SameStep);
        let [_, steps, _, _, terminated, truncated] = self.split();
        let steps = &mut steps.as_chunks_mut().0[..rows];
        for (row, (steps, (terminated, truncated))) in
            zip(steps, zip(terminated, truncated)).enumerate()
        {
            let has_ended = *terminated | *truncated;
            let (is_new, sits_out) = (has_ended & !stands_still, has_ended & !goes_on);
            let before = if is_new == 0 { u32::from_le_bytes(*steps) } else { 0 };
            let after = before + u32::from(sits_out ^ 1);
            *steps = after.to_le_bytes();
            *terminated = (*terminated & stands_still) | (sits_out * SITS_OUT);
            *truncated = (*truncated & stands_still) | u8::from(after >= limit_of(row));
        }
    }

    /// Copies the observations to the column for those before any reset.
    pub(super) fn keep_finals(&mut self) {
        let [_, _, observations, finals, ..] = self.split();
        finals.copy_from_slice(observations);
    }

    /// Each row in turn, with no bounds to check on the way. `V` is the observations' type.
    #[inline(always)]
    pub(super) fn rows<V: Value>(&mut self) -> impl Iterator<Item = Row<'_>> {
        let width = V::LENGTH.map_or(self.widths[OBSERVATIONS], |it| it * size_of::<V::Element>());
        let [rewards, _, observations, _, terminated, truncated] = self.split();
        let values = zip(rewards.as_chunks_mut().0, observations.chunks_exact_mut(width));
        zip(values, zip(terminated, truncated)).map(
            |((reward, observation), (terminated, truncated))| Row {
                reward,
                observation,
                terminated,
                truncated,
            },
        )
    }

    #[inline(always)]
    fn split(&mut self) -> [&mut [u8]; 6] {
        let mut rest = &mut self.bytes[..];
        array::from_fn(|nth| {
            rest.split_off_mut(..self.rows * self.widths[nth]).expect("the columns fill the frame")
        })
    }
}

/// One environment's place in the columns that its own step writes.
pub(super) struct Row<'a> {
    reward: &'a mut [u8; 4],
    observation: &'a mut [u8],
    terminated: &'a mut u8,
    truncated: &'a mut u8,
}

impl Row<'_> {
    #[inline(always)]
    pub(super) fn has_ended(&self) -> bool {
        *self.terminated | *self.truncated != 0
    }

    /// Whether the step that has begun is to `pass` this row, and not to `record` anything in it.
    #[inline(always)]
    pub(super) fn sits_out(&self) -> bool {
        *self.terminated >= SITS_OUT
    }

    #[inline(always)]
    pub(super) fn pass(&mut self) {
        *self.reward = 0_f32.to_le_bytes();
        *self.terminated &= !SITS_OUT;
    }

    #[inline(always)]
    pub(super) fn record(&mut self, step: &Step<impl Value>) {
        *self.reward = step.reward.to_le_bytes();
        *self.terminated = step.terminated.into();
        *self.truncated |= u8::from(step.truncated);
        self.set_observation(&step.observation);
    }

    #[inline(always)]
    pub(super) fn set_observation(&mut self, observation: &impl Value) {
        write(self.observation, observation);
    }
}

#[inline(always)]
fn write<V: Value>(cell: &mut [u8], observation: &V) {
    let bytes: &[u8] = bytemuck::cast_slice(observation.elements());
    if bytes.len() != cell.len() {
        misfit(observation.elements().len(), cell.len() / size_of::<V::Element>());
    }
    cell.copy_from_slice(bytes);
}

#[cold]
fn misfit(found: usize, expected: usize) -> ! {
    panic!("an observation has {found} elements, where `observation_space` has {expected}")
}
