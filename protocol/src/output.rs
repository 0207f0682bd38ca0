//! What guests print.

use std::sync::Arc;

use alongside_arrays::Device;
use serde::{Deserialize, Serialize};

/// Receives what one controller's guests print.
pub type OutputSink = Arc<dyn Fn(OutputLine) + Send + Sync>;

/// Which of its streams a guest wrote to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// A line that a guest printed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OutputLine {
    /// Where the guest runs.
    pub device: Device,
    /// The uid of its object.
    pub uid: u64,
    /// The stream that it wrote to.
    pub stream: Stream,
    /// The line, without its ending, bounded in length, and with control characters escaped.
    pub text: String,
}

impl OutputLine {
    #[doc(hidden)]
    pub fn new(device: Device, uid: u64, stream: Stream, text: String) -> Self {
        Self { device, uid, stream, text }
    }
}

/// A guest's text on one line that is safe to print: at most `max_chars` of it, with control
/// characters and those that reorder text escaped.
pub fn printable(text: &str, max_chars: usize) -> String {
    let mut line = String::new();
    let mut chars = text.chars();
    for c in chars.by_ref().take(max_chars) {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    if chars.next().is_some() {
        line.push('…');
    }
    line
}
