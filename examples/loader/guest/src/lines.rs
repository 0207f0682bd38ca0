//! The lines of a file, however its editor ends them.

use std::io::{self, BufRead};

/// A line is tokenized whole, which takes many times its size.
pub const MAX_LINE_BYTES: usize = 8 << 20;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Reads the lines that are not blank. Each ends at LF, CRLF, CR or the end of the input.
pub struct Lines<R> {
    reader: R,
    line: Vec<u8>,
    /// The number of the latest line, or of the one that could not be read. Blank lines count.
    pub number: u64,
    /// How many bytes have been read.
    pub offset: u64,
}

impl<R: BufRead> Lines<R> {
    /// Starts reading after `number` lines.
    pub fn after(number: u64, reader: R) -> Self {
        Self { reader, line: Vec::new(), number, offset: 0 }
    }

    pub fn next(&mut self) -> io::Result<Option<&[u8]>> {
        while self.read_line()? {
            // On any line, as `cat` leaves the marks of the files that it joins.
            if self.line.starts_with(BYTE_ORDER_MARK) {
                self.line.drain(..BYTE_ORDER_MARK.len());
            }
            if !self.line.trim_ascii().is_empty() {
                return Ok(Some(&self.line));
            }
        }
        Ok(None)
    }

    fn read_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        self.number += 1;
        loop {
            let buffer = self.reader.fill_buf()?;
            if buffer.is_empty() {
                return Ok(!self.line.is_empty());
            }
            let length = memchr::memchr2(b'\n', b'\r', buffer).unwrap_or(buffer.len());
            if self.line.len() + length > MAX_LINE_BYTES {
                let limit = MAX_LINE_BYTES >> 20;
                return Err(io::Error::other(format!("the line is over {limit} MiB; split it")));
            }
            let ending = buffer.get(length).copied();
            self.line.extend_from_slice(&buffer[..length]);
            self.consume(length + usize::from(ending.is_some()));
            if ending == Some(b'\r') && self.reader.fill_buf()?.first() == Some(&b'\n') {
                self.consume(1);
            }
            if ending.is_some() {
                return Ok(true);
            }
        }
    }

    fn consume(&mut self, length: usize) {
        self.reader.consume(length);
        self.offset += length as u64;
    }
}
