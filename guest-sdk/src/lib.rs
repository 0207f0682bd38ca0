//! Write a class for Alongside as an ordinary Rust struct.
