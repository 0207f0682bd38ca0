//! The end of a guest's standard error, which is where it says why it is about to trap.

use std::collections::VecDeque;

const MAX_LINES: usize = 16;

/// Rust writes `thread 'main' panicked at FILE:LINE:COLUMN:`, the message, and then a hint.
const PANIC_MARK: &str = " panicked at ";
const PANIC_HINT: &str = "note: run with";

/// componentize-py prints an uncaught exception, and then panics with this message.
const PYTHON_PANIC: &str = "Python function threw an unexpected exception";
const PYTHON_TRACEBACK: &str = "Traceback (most recent call last):";

#[derive(Default)]
pub(crate) struct StderrTail {
    /// The last lines before any panic.
    lines: VecDeque<String>,
    /// The first lines of the latest panic.
    panic: Vec<String>,
}

impl StderrTail {
    pub(crate) fn remember(&mut self, line: String) {
        if line.contains(PANIC_MARK) {
            self.panic = vec![line];
        } else if self.panic.is_empty() {
            if self.lines.len() == MAX_LINES {
                self.lines.pop_front();
            }
            self.lines.push_back(line);
        } else if self.panic.len() < MAX_LINES {
            self.panic.push(line);
        }
    }

    pub(crate) fn last_line(&self) -> Option<&String> {
        self.panic.last().or(self.lines.back())
    }

    /// What the guest said as it panicked, if it did.
    pub(crate) fn panic_message(&self) -> Option<String> {
        let (first, rest) = self.panic.split_first()?;
        let (_, location) = first.split_once(PANIC_MARK)?;
        let message =
            rest.iter().map(String::as_str).take_while(|line| !line.starts_with(PANIC_HINT));
        let message = message.collect::<Vec<_>>().join("\n");
        if message != PYTHON_PANIC || self.lines.is_empty() {
            return Some(format!("the guest panicked at {location} {message}"));
        }
        let start = self.lines.iter().rposition(|line| line == PYTHON_TRACEBACK).unwrap_or(0);
        let traceback: Vec<_> = self.lines.range(start..).map(String::as_str).collect();
        Some(format!("the guest raised an exception:\n{}", traceback.join("\n")))
    }
}
