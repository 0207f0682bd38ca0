//! One device's share of a batch of environments.

use std::cell::OnceCell;
use std::fmt;
use std::iter::zip;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::frame::Frame;
use super::plan::Plan;
use super::{Control, Environment, Info, Rng, Settings, Space, Value};
use crate::{Reshard, device, snapshot};

/// As `autoreset` in `wit/1.1.0/environments.wit`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Autoreset {
    NextStep,
    SameStep,
    Disabled,
}

/// As `batch` in `wit/1.1.0/environments.wit`. It is public for this repository's tests and benchmarks,
/// and may change in any release.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Batch<E: Environment> {
    pub(super) plan: Plan<E>,
    /// The number of the first of `own` in the whole batch.
    first: usize,
    own: Vec<(E, Rng)>,
    frame: Frame,
    /// With `SameStep`, each row's info as its latest episode ended.
    #[serde(default)]
    final_infos: Vec<u8>,
    /// An info with the keys that all must have.
    #[serde(skip)]
    model_info: OnceCell<Info>,
    #[serde(skip)]
    action_space: Option<Space>,
    /// Kept from step to step for its memory alone.
    #[serde(skip)]
    actions: Vec<<E::Action as Value>::Element>,
}

#[expect(missing_docs)]
impl<E: Environment> Batch<E> {
    pub fn new(count: u32, autoreset: Autoreset, parameters: Settings) -> Result<Self, String> {
        let (mut batch, share) = Self::empty(Plan::new(count, autoreset, parameters)?);
        for (row, number) in share.enumerate() {
            let (mut environment, mut rng) = (batch.plan.member(number).0.clone(), Rng::unseeded());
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
            for number in 0..self.plan.varied.len().max(1) {
                self.plan.member(number).0.clone().reset_with(&mut Rng::new(0), &mut options)?;
            }
            options.finish("reset option")?;
        }
        for &(number, seed) in seeds {
            let row = (number as usize).wrapping_sub(self.first);
            let Some((environment, rng)) = self.own.get_mut(row) else { continue };
            if let Some(seed) = seed {
                // Whatever `reset` leaves as it is would carry earlier chance into the seeded run.
                environment.clone_from(self.plan.member(number as usize).0);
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
        let Plan { count, autoreset, max_episode_steps, ref prototype, ref varied, .. } = self.plan;
        let space = self.action_space.get_or_insert_with(|| prototype.action_space());
        Control::read(actions, count as usize, space, &mut self.actions)?;
        let size = space.size();
        let actions = &self.actions[self.first * size..];
        if varied.is_empty() {
            self.frame.begin_step(self.own.len(), autoreset, |_| max_episode_steps);
        } else {
            self.frame.begin_step(self.own.len(), autoreset, |row| varied[self.first + row].1);
        }
        advance(&mut self.own, &mut self.frame, actions, size, autoreset);
        if autoreset == Autoreset::SameStep {
            self.frame.keep_finals();
            self.final_infos = self.infos();
            for (member, mut row) in zip(&mut self.own, self.frame.rows::<E::Observation>()) {
                if row.has_ended() {
                    row.set_observation(&restart(member));
                }
            }
        }
        Ok(self.observe())
    }

    pub fn observe(&self) -> Vec<u8> {
        let infos = self.infos();
        let mut bytes = [self.frame.bytes(), &infos].concat();
        if self.plan.autoreset == Autoreset::SameStep {
            bytes.extend_from_slice(&self.final_infos);
            bytes.resize(self.frame.bytes().len() + 2 * infos.len(), 0);
        }
        bytes
    }

    pub fn configure(&mut self, name: &str, values: Vec<String>) -> Result<(), String> {
        let plan = self.plan.with(name, values)?;
        if model_info(&plan).fields() != self.model_info().fields() {
            return Err(format!("`{name}` cannot be set, as that would change the keys of `info`"));
        }
        let mut own = self.own.clone();
        for (row, (environment, _)) in own.iter_mut().enumerate() {
            environment.configure(&mut plan.settings(self.first + row))?;
        }
        (self.plan, self.own) = (plan, own);
        Ok(())
    }

    pub fn attributes(&self) -> Result<Vec<u8>, String> {
        let describe = |(number, (environment, _)): (usize, &'_ (E, Rng))| {
            let settings: Vec<_> = self.plan.settings(number).into_pairs().collect();
            (environment.clone(), settings, self.plan.time_limit(number))
        };
        snapshot::message_pack(&zip(self.first.., &self.own).map(describe).collect::<Vec<_>>())
    }

    pub(super) fn model_info(&self) -> &Info {
        self.model_info.get_or_init(|| model_info(&self.plan))
    }

    /// The frame's column of infos.
    fn infos(&self) -> Vec<u8> {
        let model = self.model_info();
        let mut bytes = model.column(self.own.iter().map(|(environment, _)| environment));
        bytes.resize(self.frame.row_count() * model.size_bytes(), 0);
        bytes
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
        let (final_infos, model_info, actions) = Default::default();
        (
            Self { plan, first, own, frame, final_infos, model_info, action_space: None, actions },
            share,
        )
    }
}

fn model_info<E: Environment>(plan: &Plan<E>) -> Info {
    let mut environment = plan.prototype.clone();
    environment.reset(&mut Rng::new(0));
    Info::of(&environment)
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
        let width = batch.model_info().size_bytes();
        for Self { first, own, mut frame, mut final_infos, .. } in saved {
            final_infos.resize(own.len() * width, 0);
            if !frame.is_like(&batch.frame) {
                return Err("the snapshot's observations are not this environment's".into());
            }
            for (row, environment) in own.into_iter().enumerate() {
                if share.contains(&(first + row)) {
                    batch.frame.copy_row(batch.own.len(), &mut frame, row);
                    batch.final_infos.extend_from_slice(&final_infos[row * width..][..width]);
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
