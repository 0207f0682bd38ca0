//! Living in the user's process: blocking its threads, and coping with its forks and its exit.

pub(crate) mod exit;
mod fork;
mod wait;

pub(crate) use self::fork::Process;
pub use self::wait::block_for;
pub(crate) use self::wait::block_on;
