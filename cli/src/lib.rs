//! The alongside command.
