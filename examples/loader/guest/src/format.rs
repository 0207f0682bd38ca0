//! From a line's bytes to a record's text.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::value::RawValue;

#[derive(Clone, Copy)]
pub enum Format {
    Text,
    JsonLines,
}

impl Format {
    pub const EXTENSIONS: &str = "txt, jsonl or ndjson";

    pub fn of(extension: &str) -> Option<Self> {
        match extension.to_ascii_lowercase().as_str() {
            "txt" => Some(Self::Text),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            _ => None,
        }
    }

    /// The text of the record on this line. In JSON, that is the string named `field`.
    pub fn text<'a>(self, line: &'a [u8], field: &str) -> Result<Cow<'a, str>> {
        let line = utf8(line)?;
        Ok(match self {
            Self::Text => line.into(),
            Self::JsonLines => string_field(line, field)?.into(),
        })
    }
}

fn utf8(line: &[u8]) -> Result<&str> {
    const HELP: &str = "save the file as UTF-8";
    // Without its mark, UTF-16 is often valid UTF-8 by accident.
    ensure!(memchr::memchr(0, line).is_none(), "a NUL byte, as in UTF-16 or binary data; {HELP}");
    str::from_utf8(line).map_err(|error| {
        let at = error.valid_up_to();
        anyhow!("invalid UTF-8 at byte {} ({:#04x}); {HELP}", at + 1, line[at])
    })
}

fn string_field(line: &str, field: &str) -> Result<String> {
    const HELP: &str = "each line must be one whole JSON object";
    ensure!(line.trim_ascii_start().starts_with('{'), "not a JSON object; {HELP}");
    let object: BTreeMap<String, &RawValue> = serde_json::from_str(line)
        .map_err(|it| anyhow!("invalid JSON at column {}: {}; {HELP}", it.column(), cause(&it)))?;
    let Some(value) = object.get(field) else {
        bail!("no field {field:?}; the object has {:?}", Vec::from_iter(object.keys().take(10)));
    };
    let json = value.get();
    ensure!(json.starts_with('"'), "the field {field:?} is not a string, but {json:.40}");
    serde_json::from_str(json).map_err(|it| anyhow!("the field {field:?} is bad: {}", cause(&it)))
}

/// The parser's message without its "at line 1", which would contradict the true line's number.
fn cause(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).to_owned()
}
