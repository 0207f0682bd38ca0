//! Lets tests observe objects, calls and arrays from inside a guest.

/// Reports what a guest sees.
#[alongside_guest::component]
mod probe {
    use std::sync::atomic::{AtomicU64, Ordering};
    use std::time::{Duration, Instant};
    use std::{hint, iter, thread};

    use alongside_guest::ndarray::{Axis, Ix2};
    use alongside_guest::{self as sdk, Mesh, Sharding, Tensor, device};

    /// Prints when it is constructed and destructed, and keeps a log in between.
    pub struct Probe {
        label: String,
        log: Vec<u64>,
        born: Facts,
    }

    /// Where a guest is running.
    #[derive(Clone, Copy)]
    pub struct Facts {
        /// The device's id.
        id: u32,
        index: u32,
        count: u32,
    }

    pub struct Refusal {
        code: u32,
        reason: String,
    }

    impl Probe {
        /// Fails for the label "refuse", and panics for "panic".
        pub fn new(label: String) -> Result<Self, String> {
            println!("construct {label}");
            match label.as_str() {
                "refuse" => Err("the constructor refused".to_owned()),
                "panic" => panic!("the constructor panicked"),
                _ => Ok(Self { label, log: Vec::new(), born: facts() }),
            }
        }

        /// Always 1.
        pub fn version() -> u32 {
            1
        }

        pub fn label(&self) -> &str {
            &self.label
        }

        /// Appends to the log, and returns its length.
        pub fn push(&mut self, entry: u64) -> u64 {
            self.log.push(entry);
            self.log.len() as u64
        }

        pub fn log(&self) -> &[u64] {
            &self.log
        }

        /// The facts as the constructor saw them.
        pub fn born(&self) -> Facts {
            self.born
        }

        pub fn facts(&self) -> Facts {
            facts()
        }

        pub fn sleep(&self, millis: u64) {
            thread::sleep(Duration::from_millis(millis));
        }

        pub fn spin(&self, millis: u64) {
            let start = Instant::now();
            while start.elapsed() < Duration::from_millis(millis) {
                (0..1000).for_each(|step| _ = hint::black_box(step));
            }
        }

        pub fn say(&self, text: &str) {
            println!("{text}");
        }

        /// The device's id, or on the devices of `fail_on` a refusal with the id as its code.
        pub fn check(&self, fail_on: &[u32]) -> Result<u32, Refusal> {
            match device::id() {
                id if fail_on.contains(&id) => {
                    Err(Refusal { code: id, reason: format!("device {id} refuses") })
                }
                id => Ok(id),
            }
        }

        pub fn panic_on(&self, devices: &[u32]) {
            let id = device::id();
            assert!(!devices.contains(&id), "asked to panic on device {id}");
        }

        /// Sleeps, panics on the devices of `panic_on`, and returns `x` itself, unread.
        pub fn relay(&self, x: Tensor, millis: u64, panic_on: &[u32]) -> Tensor {
            if millis > 0 {
                self.sleep(millis);
            }
            self.panic_on(panic_on);
            x
        }
    }

    impl Drop for Probe {
        fn drop(&mut self) {
            println!("destruct {}", self.label);
            assert!(self.label != "panic-on-drop", "the destructor panicked");
        }
    }

    /// Holds a tensor between calls.
    pub struct Keeper(Tensor);

    impl Keeper {
        pub fn new(x: Tensor) -> Self {
            Self(x)
        }

        /// A new tensor like the kept one.
        pub fn get(&self) -> &Tensor {
            &self.0
        }

        pub fn sum(&self) -> f64 {
            sum(&self.0)
        }
    }

    /// Counts the calls that this instance has served, from 1.
    pub fn bump() -> u64 {
        static CALLS: AtomicU64 = AtomicU64::new(0);
        CALLS.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn crash() {
        panic!("asked to crash");
    }

    /// Every kind of value but the host's resources.
    pub struct Everything {
        flag: bool,
        letter: char,
        unsigned: (u8, u16, u32, u64),
        signed: (i8, i16, i32, i64),
        floats: (f32, f64),
        text: String,
        bytes: Vec<u8>,
        grid: Grid,
        maybe: Option<Option<u32>>,
        outcome: Result<u32, String>,
        bare: Result<(), ()>,
        color: Color,
        figures: Vec<Figure>,
        facts: Facts,
        r#type: u8,
        conv_2d: u8,
    }

    type Grid = Vec<Vec<i32>>;

    pub enum Color {
        /// The first color.
        Red,
        Green,
        DarkBlue,
    }

    pub enum Figure {
        Point,
        Circle(f64),
        Segment(i32, i32),
        Rectangle { width: u32, height: u32 },
    }

    /// Returns its argument.
    pub fn echo(value: Everything) -> Everything {
        value
    }

    pub fn echo_bytes(bytes: Vec<u8>) -> Vec<u8> {
        bytes
    }

    pub fn join_bytes(a: &[u8], b: &[u8]) -> Vec<u8> {
        [a, b].concat()
    }

    pub fn echo_floats(floats: Vec<f32>) -> Vec<f32> {
        floats
    }

    pub fn narrow(a: u8, b: f32) -> (u8, f32) {
        (a, b)
    }

    pub fn add(a: &Tensor, b: &Tensor) -> Tensor {
        assert_eq!(a.shape(), b.shape(), "the shapes differ");
        let sums = iter::zip(floats(a), floats(b)).map(|(a, b)| a + b);
        Tensor::like(a).with_elements(a.shape(), sums)
    }

    pub fn scale(x: &Tensor, by: f32) -> Tensor {
        Tensor::like(x).with_elements(x.shape(), floats(x).iter().map(|value| value * by))
    }

    /// A copy that is like nothing.
    pub fn unlike(x: &Tensor) -> Tensor {
        Tensor::from_bytes(x.dtype(), x.shape(), x.as_bytes()).unwrap()
    }

    /// A copy of `a` that is like nothing.
    pub fn unlike_pair(a: &Tensor, _b: &Tensor) -> Tensor {
        unlike(a)
    }

    pub fn row_sums(x: &Tensor) -> Tensor {
        Tensor::like(x).with_array(&x.view::<f32, Ix2>().unwrap().sum_axis(Axis(1)))
    }

    pub fn total(x: &Tensor) -> Tensor {
        Tensor::scalar(sum(x))
    }

    pub fn fill(shape: &[u64], value: f32) -> Tensor {
        filled(shape, value)
    }

    /// Zeros: int32, or float32.
    pub fn fill_int(shape: &[u64], as_float: bool) -> Tensor {
        if as_float { filled(shape, 0.0_f32) } else { filled(shape, 0_i32) }
    }

    /// The device's id, in a float32 tensor like `x`.
    pub fn stamp(x: &Tensor) -> Tensor {
        Tensor::like(x).with_elements(x.shape(), iter::repeat_n(device::id() as f32, x.len()))
    }

    pub struct Summary {
        rows: u64,
        copy: Tensor,
    }

    pub fn summarize(x: &Tensor) -> Summary {
        Summary { rows: x.shape().first().map_or(1, |&rows| rows as u64), copy: x.clone() }
    }

    pub fn repeat(x: &Tensor, times: u32) -> Vec<Tensor> {
        vec![x.clone(); times as usize]
    }

    pub fn maybe(x: Tensor, keep: bool) -> Option<Tensor> {
        keep.then_some(x)
    }

    pub struct Batch {
        name: String,
        parts: Vec<Tensor>,
        extra: Option<Tensor>,
    }

    pub fn sum_all(batch: &Batch) -> f64 {
        batch.parts.iter().chain(&batch.extra).fold(0.0, |total, part| total + sum(part))
    }

    pub struct Place {
        whole_shape: Vec<u64>,
        offset: Vec<u64>,
        shape: Vec<u64>,
        replica: u32,
    }

    pub fn place_of(x: &Tensor) -> Place {
        let place = x.place();
        Place {
            whole_shape: place.whole_shape().to_vec(),
            offset: place.offset().to_vec(),
            shape: x.shape().iter().map(|&length| length as u64).collect(),
            replica: place.replica_id(),
        }
    }

    pub struct MeshFacts {
        axes: Vec<AxisFacts>,
        devices: Vec<u32>,
        coordinates: Option<Vec<u32>>,
    }

    pub struct AxisFacts {
        name: String,
        size: u32,
        kind: AxisType,
    }

    pub enum AxisType {
        Auto,
        Explicit,
        Manual,
    }

    pub fn describe_mesh(mesh: &Mesh) -> MeshFacts {
        let describe = |axis: &sdk::Axis| AxisFacts {
            name: axis.name().to_owned(),
            size: axis.size(),
            kind: match axis.axis_type() {
                sdk::AxisType::Auto => AxisType::Auto,
                sdk::AxisType::Explicit => AxisType::Explicit,
                sdk::AxisType::Manual => AxisType::Manual,
                other => panic!("unknown axis type {other:?}"),
            },
        };
        MeshFacts {
            axes: mesh.axes().iter().map(describe).collect(),
            devices: mesh.devices(),
            coordinates: mesh.coordinates(),
        }
    }

    pub struct ShardingFacts {
        devices: Vec<u32>,
        mesh: Option<MeshFacts>,
        spec: Vec<Vec<String>>,
        memory_kind: MemoryKind,
        shard_count: u32,
        shard_number: Option<u32>,
        replica: Option<u32>,
        /// The start and stop along each axis.
        region: Result<Vec<(u64, u64)>, String>,
    }

    pub enum MemoryKind {
        Device,
        PinnedHost,
        UnpinnedHost,
    }

    pub fn describe_sharding(sharding: &Sharding, shape: &[u64]) -> ShardingFacts {
        // Through clones, which must outlive what they were cloned from.
        let (sharding, mesh) = (sharding.clone(), sharding.mesh().as_ref().cloned());
        ShardingFacts {
            devices: sharding.devices(),
            mesh: mesh.as_ref().map(describe_mesh),
            spec: sharding.spec(),
            memory_kind: match sharding.memory_kind() {
                sdk::MemoryKind::Device => MemoryKind::Device,
                sdk::MemoryKind::PinnedHost => MemoryKind::PinnedHost,
                sdk::MemoryKind::UnpinnedHost => MemoryKind::UnpinnedHost,
                other => panic!("unknown memory kind {other:?}"),
            },
            shard_count: sharding.shard_count(),
            shard_number: sharding.shard_number(),
            replica: sharding.replica_id(),
            region: match sharding.region(shape) {
                Ok(spans) => Ok(spans.iter().map(|span| (span.start, span.end)).collect()),
                Err(error) => Err(error.into()),
            },
        }
    }

    pub fn sharding_of(x: &Tensor) -> Option<Sharding> {
        x.sharding()
    }

    fn facts() -> Facts {
        Facts { id: device::id(), index: device::index(), count: device::count() }
    }

    fn floats(x: &Tensor) -> &[f32] {
        x.as_slice().unwrap()
    }

    fn sum(x: &Tensor) -> f64 {
        x.to_f64().unwrap().iter().fold(0.0, |total, value| total + value)
    }

    fn filled<T: sdk::Element>(shape: &[u64], value: T) -> Tensor {
        let shape: Vec<usize> = shape.iter().map(|&length| length.try_into().unwrap()).collect();
        Tensor::from_elements(&shape, iter::repeat_n(value, shape.iter().product()))
    }
}
