//! Runs the real binary, as a user or a script does.

#![allow(clippy::unwrap_used, reason = "a helper's failure is its test's")]

mod arguments;
mod arrays;
mod calls;
mod hosts;
mod inspect;
mod process;
mod rig;
mod sandbox;
mod snapshots;
mod trace;
