//! Standard output and standard error, either of which may be closed at any time.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::{LazyLock, Mutex};

use alongside::bindings::{Repeat, Repeats};
use alongside::{ErrorKind, OutputLine};
use alongside_protocol::printable;
use anyhow::{Context, Result};

/// Prints lines on standard output. A reader that has left, as `head` does, is not an error.
pub(crate) fn print(text: &str) -> Result<()> {
    match write(io::stdout().lock(), text) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Prints lines on standard error.
pub(crate) fn remark(text: impl Display) {
    _ = write(io::stderr().lock(), &text.to_string());
}

pub(crate) fn error(error: &anyhow::Error) {
    match error.downcast_ref().map(alongside::Error::kind) {
        None | Some(ErrorKind::InvalidArgument) => remark(format_args!("error: {error:#}")),
        Some(kind) => remark(format_args!("error: {kind}: {error:#}")),
    }
}

pub(crate) fn guest_output(line: OutputLine) {
    static REPEATS: LazyLock<Mutex<Repeats>> = LazyLock::new(Mutex::default);
    let repeat = REPEATS.lock().map_or(Repeat::Shown, |mut repeats| repeats.judge(&line));
    let OutputLine { device, text, .. } = line;
    match repeat {
        Repeat::Shown => remark(format_args!("[device {device}] {text}")),
        Repeat::Last => remark(format_args!("[device {device}] {text} {}", Repeats::NOTE)),
        Repeat::Hidden => {}
    }
}

/// Sends the library's warnings to standard error, unless the process has a subscriber already.
pub(crate) fn show_warnings() {
    _ = tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_max_level(tracing::Level::WARN)
        .with_target(false)
        .without_time()
        .log_internal_errors(false)
        .try_init();
}

/// `text` on one line, with whatever could steer a terminal escaped.
pub(crate) fn escape(text: &str) -> String {
    printable(text, usize::MAX)
}

/// JSON lets some characters that steer a terminal stand as they are. They occur only in strings,
/// where an escape means the same.
pub(crate) fn json_line(json: &serde_json::Value) -> String {
    let mut line = String::new();
    for c in json.to_string().chars() {
        if matches!(c, ' '..='~') || escape(c.encode_utf8(&mut [0; 4])).starts_with(c) {
            line.push(c);
        } else {
            line += &format!("\\u{:04x}", u32::from(c));
        }
    }
    line
}

fn write(mut stream: impl Write, text: &str) -> io::Result<()> {
    let lines: String = text.split('\n').map(|line| escape(line) + "\n").collect();
    stream.write_all(lines.as_bytes())?;
    stream.flush()
}
