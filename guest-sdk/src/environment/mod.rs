//! Reinforcement-learning environments, for `alongside.gym.VectorEnv`.
//!
//! Write one environment's `reset` and `step`. [`export_environment!`](crate::export_environment)
//! adds the rest: batches over devices, seeds, time limits, autoreset, checks and snapshots.
//!
//! ```
//! use alongside_guest::environment::{Discrete, Environment, Rng, Step};
//!
//! #[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
//! struct Corridor {
//!     position: f32,
//! }
//!
//! impl Environment for Corridor {
//!     type Action = Discrete<2>;
//!     type Observation = [f32; 1];
//!
//!     fn reset(&mut self, rng: &mut Rng) -> [f32; 1] {
//!         self.position = rng.below(5) as f32;
//!         [self.position]
//!     }
//!
//!     fn step(&mut self, Discrete(right): Discrete<2>, _: &mut Rng) -> Step<[f32; 1]> {
//!         self.position += if right == 1 { 1.0 } else { -1.0 };
//!         Step::new([self.position], -1.0).terminated(self.position >= 5.0)
//!     }
//! }
//!
//! alongside_guest::export_environment!(Corridor);
//! # fn main() {}
//! ```

mod actions;
mod batch;
pub(crate) mod export;
mod frame;
mod info;
pub(crate) mod named;
mod plan;
mod rng;
mod settings;
mod space;
mod value;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::actions::Control;
#[doc(hidden)]
pub use self::batch::{Autoreset, Batch};
pub use self::info::Info;
pub use self::rng::Rng;
pub use self::settings::Settings;
pub use self::space::Space;
pub use self::value::{Discrete, Value};

/// One environment. It starts as a clone of a default one that has been configured, and does so
/// again at each reset that has a seed.
pub trait Environment: Clone + Default + Serialize + DeserializeOwned + 'static {
    /// A [`Discrete`], an array or `Vec` of `i32` or `f32`, or [named fields](crate::named_fields).
    type Action: Value<Element: Control>;

    /// A [`Discrete`], an array or `Vec` of numbers, or [named fields](crate::named_fields).
    type Observation: Value;

    /// After how many steps an episode is truncated, unless the parameter `max_episode_steps` says.
    const MAX_EPISODE_STEPS: Option<u32> = None;

    /// Starts an episode. A run repeats from its seed if all that is random comes from `rng`.
    fn reset(&mut self, rng: &mut Rng) -> Self::Observation;

    /// Takes one action. Integers are within the action space. Floats are finite, but as in
    /// Gymnasium they may lie outside it.
    fn step(&mut self, action: Self::Action, rng: &mut Rng) -> Step<Self::Observation>;

    /// Reads the parameters that `VectorEnv` was given. Any that it does not ask for is an error.
    ///
    /// `set_attr` calls it again, on a running environment, with all of the parameters.
    ///
    /// # Errors
    ///
    /// If a parameter is wrong. The message reaches the caller.
    fn configure(&mut self, _parameters: &mut Settings) -> Result<(), String> {
        Ok(())
    }

    /// Starts an episode with the options that the caller gave to `reset`. Any that it does not ask
    /// for is an error. A reset with no options, as an automatic one is, does not come here.
    ///
    /// # Errors
    ///
    /// If an option is wrong, which must depend on nothing but the options and the parameters.
    fn reset_with(
        &mut self,
        rng: &mut Rng,
        _options: &mut Settings,
    ) -> Result<Self::Observation, String> {
        Ok(self.reset(rng))
    }

    /// Reports numbers about the state after a step or a reset, for Gymnasium's `info`. It must
    /// always add the same names, types and lengths, in the same order.
    fn info(&self, _info: &mut Info) {}

    /// The actions' shape and bounds. By default, all that their type can hold.
    fn action_space(&self) -> Space {
        Self::Action::space()
    }

    /// The observations' shape and bounds. By default, all that their type can hold.
    fn observation_space(&self) -> Space {
        Self::Observation::space()
    }
}

/// What came of an action.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step<Observation> {
    /// What the agent sees next.
    pub observation: Observation,
    /// What the action earned.
    pub reward: f32,
    /// Whether the task itself has ended.
    pub terminated: bool,
    /// Whether the episode has been cut short. The time limit needs no help from here.
    pub truncated: bool,
}

impl<Observation> Step<Observation> {
    /// A step after which the episode goes on.
    pub fn new(observation: Observation, reward: f32) -> Self {
        Self { observation, reward, terminated: false, truncated: false }
    }

    /// The same step, which says whether the task has ended.
    #[must_use]
    pub fn terminated(self, terminated: bool) -> Self {
        Self { terminated, ..self }
    }

    /// The same step, which says whether the episode has been cut short.
    #[must_use]
    pub fn truncated(self, truncated: bool) -> Self {
        Self { truncated, ..self }
    }
}
