//! Classes that are snapshotted through serde.

#[alongside_guest::component]
mod walker {
    use alongside_guest::{Tensor, device};
    use serde::{Deserialize, Serialize};

    /// A random walk, in which any lost bit of state shows.
    #[derive(Serialize, Deserialize)]
    pub struct Walker {
        random: u128,
        position: f64,
        held: Option<Tensor>,
    }

    impl Walker {
        pub fn new(seed: u32, position: f64) -> Self {
            Self { random: u128::from(seed + device::index()), position, held: None }
        }

        pub fn step(&mut self) -> f64 {
            self.random = self.random.wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645) + 1;
            self.position = self.position * 0.9 + (self.random >> 75) as f64 / 3e15;
            self.position
        }

        pub fn bits(&self) -> u64 {
            self.position.to_bits()
        }

        pub fn hold(&mut self, x: Tensor) {
            self.held = Some(x);
        }

        pub fn held(&self) -> Result<Tensor, String> {
            self.held.clone().ok_or_else(|| "nothing is held".into())
        }
    }

    /// The bundled counter as it might be rebuilt: in another module, with another field.
    #[derive(Serialize, Deserialize)]
    pub struct Counter {
        #[serde(default)]
        calls: u32,
        total: i32,
    }

    impl Counter {
        pub fn new() -> Self {
            Self { calls: 0, total: 0 }
        }

        pub fn add(&mut self, amount: i32) -> (u32, i32) {
            (self.calls, self.total) = (self.calls + 1, self.total + amount);
            (self.calls, self.total)
        }
    }

    /// The bundled moments, rebuilt so that its old states no longer fit.
    #[derive(Serialize, Deserialize)]
    pub struct Moments {
        weight: f64,
    }

    impl Moments {
        pub fn new() -> Self {
            Self { weight: 1.0 }
        }

        pub fn weight(&self) -> f64 {
            self.weight
        }
    }
}
