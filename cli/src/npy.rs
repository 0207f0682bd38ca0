//! NumPy's `.npy` files.
//!
//! `npyz` parses and writes the headers. The data is handled here as plain bytes, which serves
//! every dtype alike and reads straight into a tensor's buffer.

mod header;
mod reader;
#[cfg(test)]
mod tests;
mod writer;

pub(crate) use reader::read;
pub(crate) use writer::write;
