//! An environment with what the examples lack: an action of several integers, a picture of bytes
//! whose size is a parameter, chance in its steps, and episodes that it truncates itself.

use alongside_guest::environment::{Environment, Rng, Settings, Space, Step};
use serde::{Deserialize, Serialize};

/// Each action paints one cell, at its column and row.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Grid {
    width: u8,
    cells: Vec<u8>,
}

const HEIGHT: u8 = 3;

alongside_guest::export_environment!(Grid);

impl Environment for Grid {
    type Action = [i32; 2];
    type Observation = Vec<u8>;

    fn reset(&mut self, _: &mut Rng) -> Vec<u8> {
        self.cells = vec![0; usize::from(self.width) * usize::from(HEIGHT)];
        self.cells.clone()
    }

    fn step(&mut self, [column, row]: [i32; 2], rng: &mut Rng) -> Step<Vec<u8>> {
        let index = usize::try_from(row * i32::from(self.width) + column).unwrap();
        let was_painted = self.cells[index] != 0;
        self.cells[index] = u8::try_from(1 + rng.below(255)).unwrap();
        Step::new(self.cells.clone(), 1.0).truncated(was_painted)
    }

    fn configure(&mut self, parameters: &mut Settings) -> Result<(), String> {
        self.width = parameters.get("width")?.unwrap_or(5);
        Ok(())
    }

    fn action_space(&self) -> Space {
        Space::bounded(&[0.0, 0.0], &[self.width, HEIGHT].map(|it| f64::from(it) - 1.0))
    }

    fn observation_space(&self) -> Space {
        Space::filled(&[HEIGHT.into(), self.width.into()], 0.0, 255.0)
    }
}
