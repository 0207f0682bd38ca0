//! Files that hold a token, a certificate or a key. No error quotes their contents.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use alongside::Result;
use alongside_host::Certificate;
use alongside_protocol::Token;

use crate::status::bad_input;

/// Far more than any chain of certificates, so that a wrong path costs little.
const MAX_BYTES: u64 = 1 << 20;

/// The token in `file`, or else in the environment.
pub(crate) fn token(file: Option<&Path>) -> Result<Option<Token>> {
    Ok(match file {
        Some(file) => Some(Token::new(&token_text(file)?)?),
        None => Token::from_environment()?,
    })
}

pub(crate) fn token_text(file: &Path) -> Result<String> {
    let refuse = |why: &str| bad_input(format!("cannot use {}: {why}", file.display()));
    let text = String::from_utf8(read(file)?)
        .map_err(|_| refuse("a token is text; make one with `openssl rand -hex 32`"))?;
    Token::new(&text).map_err(|fault| refuse(&fault.message))?;
    Ok(text)
}

pub(crate) fn certificate(chain: &Path, key: &Path) -> Result<Certificate> {
    Ok(Certificate::from_pem(&read(chain)?, &read(key)?)?)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let why = match File::open(path).and_then(|it| it.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(count) if count as u64 <= MAX_BYTES => return Ok(bytes),
        Ok(_) => "it is larger than 1 MiB".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(bad_input(format!("cannot read {}: {why}", path.display())))
}
