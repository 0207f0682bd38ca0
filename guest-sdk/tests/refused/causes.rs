#[alongside_guest::component]
mod causes {
    pub enum LoadError {
        Io(std::io::Error),
    }

    pub fn load() -> Result<u8, LoadError> {
        Ok(1)
    }
}

fn main() {}
