#[alongside_guest::component]
mod misplaced {
    pub struct Source;

    impl Source {
        pub fn new() -> Self {
            Self
        }
        pub fn borrowing(&self) -> impl Iterator<Item = u8> {
            0..1
        }
        pub fn nested(&self) -> Option<impl Iterator<Item = u8> + 'static> {
            Some(0..1)
        }
        pub fn without_self() -> impl Iterator<Item = u8> + 'static {
            0..1
        }
        pub fn other_trait(&self) -> impl ToString {
            1
        }
    }
}

#[alongside_guest::component]
mod clashing {
    pub struct Source;

    impl Source {
        pub fn new() -> Self {
            Self
        }
        pub fn rows(&self) -> impl Iterator<Item = u8> + 'static {
            0..1
        }
        pub fn rows_alongside_next(&self) {}
    }
}

fn main() {}
