//! An environment with named fields, an `info`, a parameter that is a list, and parameters that
//! are named as keywords of `VectorEnv` are.

use alongside_guest::environment::{
    Discrete, Environment, Info, Rng, Settings, Space, Step, Value,
};
use serde::{Deserialize, Serialize};

alongside_guest::named_fields! {
    struct Command {
        drive: [f32; 2],
        gear: Discrete<3>,
    }

    struct Camera {
        pixels: [u8; 3],
    }

    struct Seen {
        camera: Camera,
        position: [f32; 2],
        gear: Discrete<3>,
    }
}

/// It drives until its battery is empty, which each step drains by the gear.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Rover {
    position: [f32; 2],
    battery: i32,
    speed: f32,
    home: Vec<f32>,
    seed: Option<u32>,
    batch_size: Option<u32>,
}

alongside_guest::export_environment!(Rover);

impl Environment for Rover {
    type Action = Command;
    type Observation = Seen;

    fn reset(&mut self, rng: &mut Rng) -> Seen {
        self.position = [self.home[0], self.home[1]];
        self.battery = 3 + i32::try_from(rng.below(3)).unwrap();
        self.look(Discrete(0))
    }

    fn step(&mut self, Command { drive, gear }: Command, _: &mut Rng) -> Step<Seen> {
        for (position, drive) in self.position.iter_mut().zip(drive) {
            *position += self.speed * drive;
        }
        self.battery -= gear.0;
        Step::new(self.look(gear), 1.0).terminated(self.battery <= 0)
    }

    fn info(&self, info: &mut Info) {
        info.add("battery", self.battery);
        info.add("is_low", self.battery < 2);
        info.add_all("position", &self.position);
    }

    fn configure(&mut self, parameters: &mut Settings) -> Result<(), String> {
        self.speed = parameters.get("speed")?.unwrap_or(1.0);
        self.home = parameters.list("home")?.unwrap_or_else(|| vec![0.0; 2]);
        (self.seed, self.batch_size) = (parameters.get("seed")?, parameters.get("batch_size")?);
        Ok(())
    }

    fn action_space(&self) -> Space {
        Command::space().with("drive", Space::filled(&[2], -1.0, 1.0))
    }
}

impl Rover {
    fn look(&self, gear: Discrete<3>) -> Seen {
        let pixels = [1, 2, u8::try_from(self.battery).unwrap_or(0)];
        Seen { camera: Camera { pixels }, position: self.position, gear }
    }
}
