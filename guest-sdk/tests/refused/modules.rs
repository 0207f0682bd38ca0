#[alongside_guest::component]
struct NotAModule;

#[alongside_guest::component(name = "other")]
mod with_arguments {}

#[alongside_guest::component]
mod nothing_public {
    fn hidden() {}
}

#[alongside_guest::component]
mod no_constructor {
    pub struct Counter(u32);

    impl Counter {
        pub fn get(&self) -> u32 {
            self.0
        }
    }
}

fn main() {}
