//! Cutting a guest's output into lines, of bounded length and at a bounded rate.

use std::mem;
use std::time::Instant;

use alongside_protocol::{Stream, printable};

use super::stderr_tail::StderrTail;

const MAX_LINE_BYTES: usize = 4096;

/// How much an instance may print at once, and then in each second. A line costs its length and
/// [`LINE_COST_BYTES`].
const BURST_BYTES: usize = 1 << 20;
const BYTES_PER_SECOND: u128 = 128 << 10;
const LINE_COST_BYTES: usize = 64;

pub(super) struct LineBuffer {
    /// The unfinished lines of stdout and stderr.
    partial: [Vec<u8>; 2],
    lines: Vec<(Stream, String)>,
    allowance_bytes: usize,
    refilled_at: Instant,
    dropped_lines: u64,
    /// Kept whatever is dropped.
    stderr_tail: StderrTail,
}

impl LineBuffer {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            partial: Default::default(),
            lines: Vec::new(),
            allowance_bytes: BURST_BYTES,
            refilled_at: now,
            dropped_lines: 0,
            stderr_tail: StderrTail::default(),
        }
    }

    pub(super) fn write(&mut self, stream: Stream, bytes: &[u8], now: Instant) {
        self.refill(now);
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let text = piece.strip_suffix(b"\n").unwrap_or(piece);
            let partial = self.partial(stream);
            // One byte more than fits, which is how the line is known to have been cut.
            let room = (MAX_LINE_BYTES + 1).saturating_sub(partial.len());
            partial.extend_from_slice(&text[..text.len().min(room)]);
            if text.len() < piece.len() {
                self.end_line(stream);
            }
        }
    }

    pub(super) fn take_lines(&mut self) -> Vec<(Stream, String)> {
        mem::take(&mut self.lines)
    }

    /// Ends any unfinished lines, reports how many were dropped, and gives the end of stderr.
    pub(super) fn finish(&mut self) -> StderrTail {
        for stream in [Stream::Stdout, Stream::Stderr] {
            if !self.partial(stream).is_empty() {
                self.end_line(stream);
            }
        }
        if let dropped @ 1.. = mem::take(&mut self.dropped_lines) {
            self.lines
                .push((Stream::Stderr, format!("[{dropped} lines dropped: too much output]")));
        }
        mem::take(&mut self.stderr_tail)
    }

    fn partial(&mut self, stream: Stream) -> &mut Vec<u8> {
        &mut self.partial[usize::from(stream == Stream::Stderr)]
    }

    fn refill(&mut self, now: Instant) {
        let earned =
            now.saturating_duration_since(self.refilled_at).as_millis() * BYTES_PER_SECOND / 1000;
        if earned > 0 {
            let earned = usize::try_from(earned).unwrap_or(BURST_BYTES);
            self.allowance_bytes = self.allowance_bytes.saturating_add(earned).min(BURST_BYTES);
            self.refilled_at = now;
        }
    }

    fn end_line(&mut self, stream: Stream) {
        let raw = mem::take(self.partial(stream));
        let text = || {
            let kept = &raw[..raw.len().min(MAX_LINE_BYTES)];
            let line = String::from_utf8_lossy(kept.strip_suffix(b"\r").unwrap_or(kept));
            printable(&line, usize::MAX) + if kept.len() < raw.len() { "…" } else { "" }
        };
        if stream == Stream::Stderr && !raw.is_empty() {
            self.stderr_tail.remember(text());
        }
        if self.allowance_bytes < raw.len() + LINE_COST_BYTES {
            self.dropped_lines += 1;
            return;
        }
        let text = text();
        self.allowance_bytes = self.allowance_bytes.saturating_sub(text.len() + LINE_COST_BYTES);
        self.lines.push((stream, text));
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn texts(buffer: &mut LineBuffer) -> Vec<String> {
        buffer.take_lines().into_iter().map(|(_, text)| text).collect()
    }

    #[test]
    fn lines_are_joined_across_writes_escaped_and_cut() {
        let now = Instant::now();
        let mut buffer = LineBuffer::new(now);
        for write in [&b"caf\xc3"[..], b"\xa9\r\n\x1b[2J\xff\n", &[b'x'; 10_000], b"\nlast"] {
            buffer.write(Stream::Stdout, write, now);
        }
        buffer.finish();
        let long = "x".repeat(MAX_LINE_BYTES) + "…";
        assert_eq!(texts(&mut buffer), ["café", "\\u{1b}[2J\u{fffd}", &long, "last"]);
    }

    #[test]
    fn a_flood_is_dropped_and_counted_but_a_panic_after_it_is_kept() {
        let now = Instant::now();
        let mut buffer = LineBuffer::new(now);
        buffer.write(Stream::Stdout, &[b'\n'; 20_000], now);
        buffer.write(Stream::Stderr, b"thread 'main' panicked at a.rs:1:2:\nwhy\n", now);
        let panic = buffer.finish().panic_message();
        assert_eq!(panic.unwrap(), "the guest panicked at a.rs:1:2: why");
        let lines = texts(&mut buffer);
        assert_eq!(lines.len(), 16_384 + 1);
        assert_eq!(lines[16_384], "[3618 lines dropped: too much output]");

        buffer.write(Stream::Stdout, b"later\n", now + Duration::from_secs(1));
        assert_eq!(texts(&mut buffer), ["later"]);
    }
}
