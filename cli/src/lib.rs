//! The alongside command.

mod npy;
