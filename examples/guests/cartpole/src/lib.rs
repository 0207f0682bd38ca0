//! Gymnasium's CartPole-v1, after Barto, Sutton and Anderson (1983): push a cart left or right to
//! keep a pole upright on it. Try it with:
//!
//! ```py
//! envs = alongside.gym.VectorEnv("example:cartpole", num_envs=1024)
//! ```

use std::array;
use std::f64::consts::PI;

use alongside_guest::environment::{Discrete, Environment, Rng, Settings, Space, Step};
use serde::{Deserialize, Serialize};

const MAX_POSITION: f64 = 2.4;
const MAX_ANGLE: f64 = 12.0 * 2.0 * PI / 360.0;
const MAX_START: f64 = 0.05;

/// One cart, with its parameters as Gymnasium names them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CartPole {
    /// The cart's position and velocity, then the pole's angle and angular velocity.
    state: [f64; 4],
    gravity: f64,
    masscart: f64,
    masspole: f64,
    /// Half of the pole's.
    length: f64,
    force_mag: f64,
    /// The seconds in a step.
    tau: f64,
    sutton_barto_reward: bool,
}

alongside_guest::export_environment!(CartPole);

impl Default for CartPole {
    fn default() -> Self {
        Self {
            state: [0.0; 4],
            gravity: 9.8,
            masscart: 1.0,
            masspole: 0.1,
            length: 0.5,
            force_mag: 10.0,
            tau: 0.02,
            sutton_barto_reward: false,
        }
    }
}

impl Environment for CartPole {
    type Action = Discrete<2>;
    type Observation = [f32; 4];

    const MAX_EPISODE_STEPS: Option<u32> = Some(500);

    #[inline]
    fn reset(&mut self, rng: &mut Rng) -> [f32; 4] {
        self.enter(array::from_fn(|_| rng.uniform(-MAX_START, MAX_START)))
    }

    #[inline]
    fn step(&mut self, Discrete(right): Discrete<2>, _: &mut Rng) -> Step<[f32; 4]> {
        let (sin, cos) = sin_cos(self.state[2]);
        let [position, velocity, angle, spin] = self.state;
        // A branch on the action would be mispredicted half of the time.
        let force = self.force_mag * f64::from(2 * right - 1);
        let (mass, moment) = (self.masspole + self.masscart, self.masspole * self.length);

        let push = (force + moment * (spin * spin) * sin) / mass;
        let inertia = self.length * (4.0 / 3.0 - self.masspole * (cos * cos) / mass);
        let angular_acceleration = (self.gravity * sin - cos * push) / inertia;
        let acceleration = push - moment * angular_acceleration * cos / mass;

        let (position, angle) = (position + self.tau * velocity, angle + self.tau * spin);
        let velocity = velocity + self.tau * acceleration;
        let spin = spin + self.tau * angular_acceleration;

        let fell = position.abs() > MAX_POSITION || angle.abs() > MAX_ANGLE;
        let reward = if self.sutton_barto_reward { f32::from(-i8::from(fell)) } else { 1.0 };
        Step::new(self.enter([position, velocity, angle, spin]), reward).terminated(fell)
    }

    fn configure(&mut self, parameters: &mut Settings) -> Result<(), String> {
        parameters.update("gravity", &mut self.gravity)?;
        parameters.update("masscart", &mut self.masscart)?;
        parameters.update("masspole", &mut self.masspole)?;
        parameters.update("length", &mut self.length)?;
        parameters.update("force_mag", &mut self.force_mag)?;
        parameters.update("tau", &mut self.tau)?;
        parameters.update("sutton_barto_reward", &mut self.sutton_barto_reward)?;
        // A step divides by these.
        if self.length <= 0.0 || self.masscart <= 0.0 || self.masspole < 0.0 {
            return Err("`length` and `masscart` must be above 0, and `masspole` not below".into());
        }
        Ok(())
    }

    /// Takes Gymnasium's `low` and `high` for the random start, or a whole `state`.
    fn reset_with(&mut self, rng: &mut Rng, options: &mut Settings) -> Result<[f32; 4], String> {
        let low = options.get("low")?.unwrap_or(-MAX_START);
        let high = options.get("high")?.unwrap_or(MAX_START);
        if low > high {
            return Err(format!("`low` is {low}, which is above `high`, {high}"));
        }
        let state = match options.list("state")? {
            Some(state) => state.try_into().map_err(|_| "`state` must have 4 numbers")?,
            None => array::from_fn(|_| rng.uniform(low, high)),
        };
        Ok(self.enter(state))
    }

    fn observation_space(&self) -> Space {
        let high = [2.0 * MAX_POSITION, f64::INFINITY, 2.0 * MAX_ANGLE, f64::INFINITY];
        Space::bounded(&high.map(|it| -it), &high)
    }
}

impl CartPole {
    #[inline]
    #[expect(clippy::cast_possible_truncation, reason = "observations are float32")]
    fn enter(&mut self, state: [f64; 4]) -> [f32; 4] {
        self.state = state;
        state.map(|it| it as f32)
    }
}

/// A standing pole's angle is small, and there a few terms of the series are exact to the last
/// digit or so. In a sandbox they take a fraction of the time of the library's two calls.
#[inline]
fn sin_cos(angle: f64) -> (f64, f64) {
    const SINE: [f64; 5] =
        [-1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0, -1.0 / 39_916_800.0];
    const COSINE: [f64; 5] = [-0.5, 1.0 / 24.0, -1.0 / 720.0, 1.0 / 40_320.0, -1.0 / 3_628_800.0];
    let x = angle * angle;
    if x > MAX_ANGLE * MAX_ANGLE {
        return angle.sin_cos();
    }
    let series = |[a, b, c, d, e]: [f64; 5]| x * a + x * x * (b + x * c + x * x * (d + x * e));
    (angle + angle * series(SINE), 1.0 + series(COSINE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_series_agree_with_the_library_to_the_last_digit() {
        for angle in (-1000..=1000).map(|it| f64::from(it) / 500.0 * MAX_ANGLE) {
            let (sin, cos) = sin_cos(angle);
            assert!((sin - angle.sin()).abs() <= f64::EPSILON * sin.abs(), "sin({angle})");
            assert!((cos - angle.cos()).abs() <= f64::EPSILON, "cos({angle})");
        }
    }
}
