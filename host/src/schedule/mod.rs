//! When a call runs, and on which thread.
//!
//! Each instance has a [`SerialQueue`], which runs its jobs one at a time. A job that finds the
//! queue idle becomes a [`Task`], which runs that job and any that arrive behind it. A task belongs
//! to its device's [`Worker`], but `thread_choice` may have another thread start it.

mod panics;
mod queue;
mod task;
mod thread_choice;
mod time_slice;
mod worker;

pub(crate) use self::panics::unless_panicking;
pub(crate) use self::queue::SerialQueue;
pub(crate) use self::task::Task;
pub use self::thread_choice::ReadyWork;
pub(crate) use self::thread_choice::{Caller, DurationEstimates};
pub(crate) use self::time_slice::TimeSlice;
pub(crate) use self::worker::Worker;
