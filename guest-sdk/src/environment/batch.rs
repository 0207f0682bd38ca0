//! One device's share of a batch of environments.

use std::fmt;
use std::iter::zip;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::frame::Frame;
use super::{Control, Environment, Rng, Settings, Space, Value};
use crate::{Reshard, device};

/// As `autoreset` in `wit/environments.wit`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Autoreset {
    NextStep,
    SameStep,
    Disabled,
}

/// As `batch` in `wit/environments.wit`. It is public for this repository's tests and benchmarks,
/// and may change in any release.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Batch<E: Environment> {
    pub(super) plan: Plan<E>,
    /// The number of the first of `own` in the whole batch.
    first: usize,
    own: Vec<(E, Rng)>,
    frame: Frame,
    #[serde(skip)]
    action_space: Option<Space>,
    /// Kept from step to step for its memory alone.
    #[serde(skip)]
    actions: Vec<<E::Action as Value>::Element>,
}

/// What is the same on every device.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Plan<E> {
    pub(super) count: u32,
    pub(super) autoreset: Autoreset,
    pub(super) prototype: E,
    max_episode_steps: u32,
}

#[expect(missing_docs)]
impl<E: Environment> Batch<E> {
    pub fn new(count: u32, autoreset: Autoreset, mut parameters: Settings) -> Result<Self, String> {
        let mut prototype = E::default();
        prototype.configure(&mut parameters)?;
        let limit = parameters.get("max_episode_steps")?.or(E::MAX_EPISODE_STEPS);
        parameters.finish("parameter")?;
        if limit == Some(0) {
            return Err("`max_episode_steps` must be at least 1".into());
        }
        prototype.action_space().check::<E::Action>("action_space")?;
        prototype.observation_space().check::<E::Observation>("observation_space")?;

        // The frame counts steps in an `s32`.
        let max_episode_steps = limit.unwrap_or(u32::MAX).min(i32::MAX.unsigned_abs());
        let (mut batch, share) =
            Self::empty(Plan { count, autoreset, prototype, max_episode_steps });
        for row in 0..share.len() {
            let (mut environment, mut rng) = (batch.plan.prototype.clone(), Rng::unseeded());
            batch.frame.start(row, &environment.reset(&mut rng));
            batch.own.push((environment, rng));
        }
        Ok(batch)
    }

    pub fn reset(
        &mut self,
        seeds: &[(u32, Option<u64>)],
        mut options: Settings,
    ) -> Result<(), String> {
        let count = self.plan.count;
        if let Some((number, _)) = seeds.iter().find(|(number, _)| *number >= count) {
            return Err(format!("there is no environment {number} in a batch of {count}"));
        }
        if !options.is_empty() {
            // A rehearsal, so that all devices refuse the same options, before any has changed.
            self.plan.prototype.clone().reset_with(&mut Rng::new(0), &mut options)?;
            options.finish("reset option")?;
        }
        for &(number, seed) in seeds {
            let row = (number as usize).wrapping_sub(self.first);
            let Some((environment, rng)) = self.own.get_mut(row) else { continue };
            if let Some(seed) = seed {
                // Whatever `reset` leaves as it is would carry earlier chance into the seeded run.
                environment.clone_from(&self.plan.prototype);
                *rng = Rng::new(seed);
            }
            let observation = if options.is_empty() {
                environment.reset(rng)
            } else {
                environment.reset_with(rng, &mut options)?
            };
            self.frame.start(row, &observation);
        }
        Ok(())
    }

    pub fn step(&mut self, actions: &[u8]) -> Result<Vec<u8>, String> {
        let Plan { count, autoreset, max_episode_steps, ref prototype } = self.plan;
        let space = self.action_space.get_or_insert_with(|| prototype.action_space());
        Control::read(actions, count as usize, space, &mut self.actions)?;
        let size = space.size();
        let actions = &self.actions[self.first * size..];
        self.frame.begin_step(self.own.len(), autoreset, max_episode_steps);
        advance(&mut self.own, &mut self.frame, actions, size, autoreset);
        if autoreset == Autoreset::SameStep {
            self.frame.keep_finals();
            for (member, mut row) in zip(&mut self.own, self.frame.rows::<E::Observation>()) {
                if row.has_ended() {
                    row.set_observation(&restart(member));
                }
            }
        }
        Ok(self.observe())
    }

    pub fn observe(&self) -> Vec<u8> {
        self.frame.bytes().to_vec()
    }

    /// A batch with no environments yet, and the numbers of those that this device is to have.
    fn empty(plan: Plan<E>) -> (Self, Range<usize>) {
        let (count, rows) = (plan.count as usize, plan.count.div_ceil(device::count()) as usize);
        let first = count.min(device::index() as usize * rows);
        let share = first..count.min(first + rows);
        let element_bytes = size_of::<<E::Observation as Value>::Element>();
        let observation_bytes = plan.prototype.observation_space().size() * element_bytes;
        let frame = Frame::new(rows, observation_bytes, plan.autoreset == Autoreset::SameStep);
        let own = Vec::with_capacity(share.len());
        (Self { plan, first, own, frame, action_space: None, actions: Vec::new() }, share)
    }
}

/// Steps each environment by its `size` elements of `actions`, once the frame has begun the step.
///
/// In a sandbox, a loop's time follows the number of values that it keeps alive. So this is a
/// function apart, with the sizes as constants wherever the types fix them.
#[inline(never)]
fn advance<E: Environment>(
    own: &mut [(E, Rng)],
    frame: &mut Frame,
    actions: &[<E::Action as Value>::Element],
    size: usize,
    autoreset: Autoreset,
) {
    let actions = actions.chunks_exact(E::Action::LENGTH.unwrap_or(size));
    for ((member, action), mut row) in zip(zip(own, actions), frame.rows::<E::Observation>()) {
        if row.sits_out() {
            if autoreset == Autoreset::NextStep {
                row.set_observation(&restart(member));
            }
            row.pass();
        } else {
            let (environment, rng) = member;
            row.record(&environment.step(Value::from_elements(action), rng));
        }
    }
}

#[cold]
#[inline(never)]
fn restart<E: Environment>((environment, rng): &mut (E, Rng)) -> E::Observation {
    environment.reset(rng)
}

impl<E: Environment> Reshard for Batch<E> {
    fn reshard(saved: Vec<Self>) -> Result<Self, String> {
        let plan = saved.first().ok_or("the snapshot has no states")?.plan.clone();
        let (mut batch, share) = Self::empty(plan);
        for Self { first, own, mut frame, .. } in saved {
            if !frame.is_like(&batch.frame) {
                return Err("the snapshot's observations are not this environment's".into());
            }
            for (row, environment) in own.into_iter().enumerate() {
                if share.contains(&(first + row)) {
                    batch.frame.copy_row(batch.own.len(), &mut frame, row);
                    batch.own.push(environment);
                }
            }
        }
        Ok(batch)
    }
}

impl<E: Environment> fmt::Debug for Batch<E> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let share = self.first..self.first + self.own.len();
        write!(formatter, "Batch({share:?} of {})", self.plan.count)
    }
}
