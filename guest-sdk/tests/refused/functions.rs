#[alongside_guest::component]
mod functions {
    pub struct Pool;

    impl Pool {
        pub fn new() -> Option<u8> {
            None
        }
        pub fn finish(self) {}
        pub fn fork(&self) -> Self {
            Self
        }
    }

    pub async fn later() {}
    pub fn generic<T>(_value: T) {}
    pub unsafe fn risky() {}
    pub fn pattern((_a, _b): (u8, u8)) {}
    #[cfg(unix)]
    pub fn sometimes() {}
}

fn main() {}
