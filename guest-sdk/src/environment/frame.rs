//! What a device's environments last reported, laid out as `wit/environments.wit` says.

use std::array;

use serde::{Deserialize, Serialize};

use super::{Step, Value};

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

    #[inline]
    pub(super) fn columns(&mut self) -> Columns<'_> {
        let (rows, observation_bytes) = (self.rows, self.widths[2]);
        let [rewards, steps, observations, finals, terminated, truncated] = self.split();
        // With lengths that are plainly equal, one bounds check serves a whole row.
        Columns {
            rewards: &mut rewards.as_chunks_mut().0[..rows],
            steps: &mut steps.as_chunks_mut().0[..rows],
            observations,
            finals,
            terminated: &mut terminated[..rows],
            truncated: &mut truncated[..rows],
            observation_bytes,
        }
    }

    #[inline]
    fn split(&mut self) -> [&mut [u8]; 6] {
        let mut rest = &mut self.bytes[..];
        array::from_fn(|nth| {
            rest.split_off_mut(..self.rows * self.widths[nth]).expect("the columns fill the frame")
        })
    }
}

pub(super) struct Columns<'a> {
    rewards: &'a mut [[u8; 4]],
    steps: &'a mut [[u8; 4]],
    observations: &'a mut [u8],
    finals: &'a mut [u8],
    terminated: &'a mut [u8],
    truncated: &'a mut [u8],
    observation_bytes: usize,
}

impl Columns<'_> {
    #[inline(always)]
    pub(super) fn has_ended(&self, row: usize) -> bool {
        self.terminated[row] | self.truncated[row] != 0
    }

    #[inline(always)]
    pub(super) fn steps(&self, row: usize) -> u32 {
        u32::from_le_bytes(self.steps[row])
    }

    #[inline(always)]
    pub(super) fn record(&mut self, row: usize, steps: u32, step: &Step<impl Value>) {
        self.set_reward(row, step.reward);
        self.steps[row] = steps.to_le_bytes();
        self.terminated[row] = step.terminated.into();
        self.truncated[row] = step.truncated.into();
        self.set_observation(row, &step.observation);
        if !self.finals.is_empty() {
            write(self.finals, self.observation_bytes, row, &step.observation);
        }
    }

    #[inline(always)]
    pub(super) fn set_reward(&mut self, row: usize, reward: f32) {
        self.rewards[row] = reward.to_le_bytes();
    }

    #[inline(always)]
    pub(super) fn set_observation(&mut self, row: usize, observation: &impl Value) {
        write(self.observations, self.observation_bytes, row, observation);
    }
}

#[inline(always)]
fn write<V: Value>(column: &mut [u8], width: usize, row: usize, observation: &V) {
    let bytes: &[u8] = bytemuck::cast_slice(observation.elements());
    if bytes.len() != width {
        misfit(observation.elements().len(), width / size_of::<V::Element>());
    }
    column[row * bytes.len()..][..bytes.len()].copy_from_slice(bytes);
}

#[cold]
fn misfit(found: usize, expected: usize) -> ! {
    panic!("an observation has {found} elements, where `observation_space` has {expected}")
}
