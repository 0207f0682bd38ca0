//! A batch written from wit/environments.wit alone, as one in another language would be. Each
//! environment observes the sum of its actions. Its parameters make it describe itself wrongly.

#[alongside_guest::component]
mod tally {
    use alongside_guest::device;

    #[derive(Clone, Copy)]
    pub enum Autoreset {
        NextStep,
    }

    pub struct Space {
        pub dtype: String,
        pub shape: Vec<u32>,
        pub low: Vec<f64>,
        pub high: Vec<f64>,
    }

    pub struct Description {
        pub count: u32,
        pub autoreset: Autoreset,
        pub action_space: Space,
        pub observation_space: Space,
    }

    pub struct Tallies {
        autoreset: Autoreset,
        parameters: Vec<(String, String)>,
        /// Those of the whole batch, as that is simplest.
        sums: Vec<f32>,
    }

    impl Tallies {
        pub fn new(count: u32, autoreset: Autoreset, parameters: Vec<(String, String)>) -> Self {
            Self { autoreset, parameters, sums: vec![0.0; count as usize] }
        }

        pub fn describe(&self) -> Description {
            let space = |dtype: &str, low: &str| Space {
                dtype: dtype.into(),
                shape: Vec::new(),
                low: low.split(',').map(|it| it.parse().unwrap()).collect(),
                high: vec![100.0],
            };
            Description {
                count: self.sums.len().try_into().unwrap(),
                autoreset: self.autoreset,
                action_space: space("float32", "0"),
                observation_space: space(self.get("dtype", "float32"), self.get("low", "0")),
            }
        }

        pub fn reset(&mut self, seeds: Vec<(u32, Option<u64>)>, _options: Vec<(String, String)>) {
            for (number, _) in seeds {
                self.sums[number as usize] = 0.0;
            }
        }

        pub fn step(&mut self, actions: Vec<u8>) -> Vec<u8> {
            for (sum, action) in self.sums.iter_mut().zip(actions.as_chunks().0) {
                *sum += f32::from_le_bytes(*action);
            }
            self.observe()
        }

        pub fn observe(&self) -> Vec<u8> {
            let rows = self.sums.len().div_ceil(device::count() as usize);
            let own = self.sums.iter().skip(device::index() as usize * rows).take(rows);
            let mut frame = vec![0; rows * 8];
            frame.extend(own.flat_map(|sum| sum.to_le_bytes()));
            frame.resize(rows * 14, 0);
            frame
        }

        fn get<'a>(&'a self, name: &str, default: &'a str) -> &'a str {
            let found = self.parameters.iter().find(|(given, _)| given == name);
            found.map_or(default, |(_, text)| text)
        }
    }
}
