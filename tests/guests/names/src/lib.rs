//! Exports whose names are Python's keywords, or those of the Python package's own operations.

#[alongside_guest::component]
mod names {
    pub struct RevolvingDoor {
        from: u32,
    }

    impl RevolvingDoor {
        pub fn new(from: u32) -> Self {
            Self { from }
        }

        pub fn close(&self) -> String {
            "shut".into()
        }

        pub fn lambda(&self, r#in: u32) -> u32 {
            self.from + r#in
        }
    }

    pub struct Span {
        from: u32,
        to: u32,
    }

    pub fn options() -> Span {
        Span { from: 1, to: 2 }
    }
}
