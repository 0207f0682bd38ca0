//! The secret that admits a controller.

use std::{env, fmt};

use crate::{ErrorKind, Fault};

const MAX_BYTES: usize = 1024;

/// A shared secret. It has no `Display`, its `Debug` hides it, and it is compared in constant time.
#[derive(Clone)]
pub struct Token(pub(crate) String);

impl Token {
    /// The variable that holds the token, unless one is given another way.
    pub const VARIABLE: &str = "ALONGSIDE_TOKEN";

    /// Takes `text` without the white space around it, such as a file's last newline.
    pub fn new(text: &str) -> Result<Self, Fault> {
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Err(Fault::new(ErrorKind::InvalidArgument, "the token is empty")),
            token if token.len() > MAX_BYTES => Err(Fault::new(
                ErrorKind::InvalidArgument,
                format!("the token is longer than {MAX_BYTES} bytes"),
            )),
            token => Ok(Self(token.to_owned())),
        }
    }

    /// The token in [`Self::VARIABLE`], if that is set and not empty.
    pub fn from_environment() -> Result<Option<Self>, Fault> {
        let text = env::var_os(Self::VARIABLE).filter(|text| !text.is_empty());
        text.map(|text| Self::new(&text.to_string_lossy())).transpose()
    }
}

impl PartialEq for Token {
    fn eq(&self, other: &Self) -> bool {
        // BLAKE3's hashes compare in constant time, and have one length whatever was hashed.
        blake3::hash(self.0.as_bytes()) == blake3::hash(other.0.as_bytes())
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(hidden)")
    }
}
