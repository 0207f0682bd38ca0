//! The kinds of file, and from a line's bytes to a record's text.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, anyhow, bail, ensure};
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::compression::Compression;

/// What a file's name says of it.
#[derive(Clone, Copy)]
pub enum Kind {
    Lines(Format, Option<Compression>),
    Parquet,
}

#[derive(Clone, Copy)]
pub enum Format {
    Text,
    JsonLines,
}

impl Kind {
    pub const EXTENSIONS: &str = "txt, jsonl, ndjson or parquet";

    /// `forced` stands for the extension, and for that of the compression too if it has one.
    pub fn of(name: &str, forced: Option<&str>) -> Option<Self> {
        let (own, own_compression) = Compression::split(name);
        let (extension, compression) = match forced.map(Compression::split) {
            Some((forced, compression)) => (forced, compression.or(own_compression)),
            None => (own.rsplit_once('.')?.1, own_compression),
        };
        match (&*extension.to_ascii_lowercase(), compression) {
            ("txt", _) => Some(Self::Lines(Format::Text, compression)),
            // Many published corpora name their compressed JSON Lines so.
            ("jsonl" | "ndjson", _) | ("json", Some(_)) => {
                Some(Self::Lines(Format::JsonLines, compression))
            }
            ("parquet", None) => Some(Self::Parquet),
            _ => None,
        }
    }
}

impl Format {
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

/// Takes one string from an object in a single pass.
struct Field<'a>(&'a str);

impl<'de> Visitor<'de> for Field<'_> {
    type Value = Option<String>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut object: M) -> Result<Self::Value, M::Error> {
        let mut found = None;
        while let Some(key) = object.next_key::<String>()? {
            if key == self.0 {
                found = Some(object.next_value()?);
            } else {
                object.next_value::<IgnoredAny>()?;
            }
        }
        Ok(found)
    }
}

fn string_field(line: &str, field: &str) -> Result<String> {
    let mut parser = serde_json::Deserializer::from_str(line);
    match parser.deserialize_map(Field(field)) {
        Ok(Some(text)) if parser.end().is_ok() => Ok(text),
        _ => string_field_step_by_step(line, field),
    }
}

/// This takes longer, and can say what is wrong.
fn string_field_step_by_step(line: &str, field: &str) -> Result<String> {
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
