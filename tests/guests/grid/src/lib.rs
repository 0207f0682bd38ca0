//! An environment with what the examples lack: an action of several integers, a picture of bytes
//! whose size is a parameter, chance in its steps, state that outlasts an episode, episodes that it
//! truncates itself, and faults to order.

use std::thread;
use std::time::Duration;

use alongside_guest::environment::{Environment, Rng, Settings, Space, Step};
use serde::{Deserialize, Serialize};

/// Each action paints one cell, at its column and row.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Grid {
    width: u8,
    cells: Vec<u8>,
    /// Drawn in the first episode, and kept.
    reward: Option<f32>,
    fault: String,
}

const HEIGHT: u8 = 3;

alongside_guest::export_environment!(Grid);

impl Environment for Grid {
    type Action = [i32; 2];
    type Observation = Vec<u8>;

    fn reset(&mut self, rng: &mut Rng) -> Vec<u8> {
        self.reward.get_or_insert_with(|| rng.below(1000) as f32);
        self.cells = vec![0; usize::from(self.width) * usize::from(HEIGHT)];
        self.cells.clone()
    }

    fn step(&mut self, [column, row]: [i32; 2], rng: &mut Rng) -> Step<Vec<u8>> {
        match self.fault.as_str() {
            "panic" if row == 2 => panic!("the last row is wet"),
            "sleep" if row == 2 => thread::sleep(Duration::MAX),
            "observation" => self.cells.push(0),
            _ => {}
        }
        let index = usize::try_from(row * i32::from(self.width) + column).unwrap();
        let was_painted = self.cells[index] != 0;
        self.cells[index] = u8::try_from(1 + rng.below(255)).unwrap();
        Step::new(self.cells.clone(), self.reward.unwrap()).truncated(was_painted)
    }

    fn configure(&mut self, parameters: &mut Settings) -> Result<(), String> {
        self.width = parameters.get("width")?.unwrap_or(5);
        parameters.update("fault", &mut self.fault)
    }

    fn action_space(&self) -> Space {
        if self.fault == "space" {
            return Space::filled(&[3], 0.0, 1.0);
        }
        Space::bounded(&[0.0, 0.0], &[self.width, HEIGHT].map(|it| f64::from(it) - 1.0))
    }

    fn observation_space(&self) -> Space {
        Space::filled(&[HEIGHT.into(), self.width.into()], 0.0, 255.0)
    }
}
