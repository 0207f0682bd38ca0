//! Gymnasium's Pendulum-v1: swing a pendulum up with a weak motor, and hold it there. Its action is
//! continuous.

#![expect(clippy::cast_possible_truncation, reason = "observations and rewards are float32")]

use std::f64::consts::{PI, TAU};

use alongside_guest::environment::{Environment, Rng, Settings, Space, Step};
use serde::{Deserialize, Serialize};

const MAX_SPEED: f64 = 8.0;
const MAX_TORQUE: f32 = 2.0;
const STEP_SECONDS: f64 = 0.05;

/// A rod of mass 1 and length 1, whose angle is 0 when it is upright.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pendulum {
    angle: f64,
    speed: f64,
    gravity: f64,
}

alongside_guest::export_environment!(Pendulum);

impl Default for Pendulum {
    fn default() -> Self {
        Self { angle: 0.0, speed: 0.0, gravity: 10.0 }
    }
}

impl Environment for Pendulum {
    type Action = [f32; 1];
    type Observation = [f32; 3];

    const MAX_EPISODE_STEPS: Option<u32> = Some(200);

    fn reset(&mut self, rng: &mut Rng) -> [f32; 3] {
        self.start_within(PI, 1.0, rng)
    }

    fn step(&mut self, [torque]: [f32; 1], _: &mut Rng) -> Step<[f32; 3]> {
        // Gymnasium keeps the torque's terms in float32, and a long episode shows the difference.
        let torque = torque.clamp(-MAX_TORQUE, MAX_TORQUE);
        let (effort, drive) = (f64::from(0.001 * (torque * torque)), f64::from(3.0 * torque));
        let tilt = (self.angle + PI).rem_euclid(TAU) - PI;
        let cost = tilt * tilt + 0.1 * (self.speed * self.speed) + effort;

        let acceleration = 3.0 * self.gravity / 2.0 * self.angle.sin() + drive;
        self.speed = (self.speed + acceleration * STEP_SECONDS).clamp(-MAX_SPEED, MAX_SPEED);
        self.angle += self.speed * STEP_SECONDS;
        Step::new(self.observe(), -cost as f32)
    }

    fn configure(&mut self, parameters: &mut Settings) -> Result<(), String> {
        parameters.update("g", &mut self.gravity)
    }

    fn reset_with(&mut self, rng: &mut Rng, options: &mut Settings) -> Result<[f32; 3], String> {
        let angle = options.get("x_init")?.unwrap_or(PI);
        Ok(self.start_within(angle, options.get("y_init")?.unwrap_or(1.0), rng))
    }

    fn action_space(&self) -> Space {
        Space::filled(&[1], (-MAX_TORQUE).into(), MAX_TORQUE.into())
    }

    fn observation_space(&self) -> Space {
        Space::bounded(&[-1.0, -1.0, -MAX_SPEED], &[1.0, 1.0, MAX_SPEED])
    }
}

impl Pendulum {
    fn start_within(&mut self, angle: f64, speed: f64, rng: &mut Rng) -> [f32; 3] {
        (self.angle, self.speed) = (rng.uniform(-angle, angle), rng.uniform(-speed, speed));
        self.observe()
    }

    fn observe(&self) -> [f32; 3] {
        [self.angle.cos(), self.angle.sin(), self.speed].map(|it| it as f32)
    }
}
