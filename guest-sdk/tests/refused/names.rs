#[alongside_guest::component]
mod unspellable {
    pub fn größe() {}
    pub fn _2d() {}
    pub fn r#gen() {}

    pub struct Guest;

    impl Guest {
        pub fn new() -> Self {
            Self
        }
    }
}

#[alongside_guest::component]
mod function_and_type {
    pub struct Stats {
        count: u32,
    }

    pub fn stats() -> Stats {
        Stats { count: 0 }
    }
}

#[alongside_guest::component]
mod function_and_resource {
    pub fn tensor(_x: alongside_guest::Tensor) {}
}

#[alongside_guest::component]
mod word_breaks {
    pub fn add(_x_1: u8, _x1: u8) {}
}

#[alongside_guest::component]
mod method_and_class {
    pub struct Step;

    impl Step {
        pub fn new() -> Self {
            Self
        }
        pub fn step(&self) {}
    }
}

fn main() {}
