//! The `alongside` command, as a function, so that a binary and a Python wheel can both offer it.
//!
//! ```
//! let status = alongside_cli::main(["alongside", "--version"]);
//! assert_eq!(status, 0);
//! ```

mod build;
mod carried;
mod cluster;
mod command;
mod console;
mod credentials;
mod devices;
mod host;
mod inspect;
mod interrupt;
mod limits;
mod new;
mod npy;
mod packages;
mod progress;
mod ps;
mod python;
mod remote;
mod run;
mod status;

use std::ffi::OsString;

use clap::Parser;

use crate::command::Cli;
use crate::status::Status;

/// The only argument with which a host starts this command as its compiler.
#[doc(hidden)]
pub const COMPILE: &str = "--compile-for-parent";

/// Runs the command line `args`, whose first item is the program's name, and gives its exit status.
///
/// It acts as the owner of the process: it handles signals, raises the limit on open files, and sends
/// `tracing`'s events to standard error. It blocks, so do not call it inside an async runtime.
pub fn main(args: impl IntoIterator<Item: Into<OsString> + Clone>) -> u8 {
    let args: Vec<OsString> = args.into_iter().map(Into::into).collect();
    limits::spare_addresses();
    if args.get(1).is_some_and(|first| first == COMPILE) {
        return alongside_host::compile_for_parent().is_err().into();
    }
    limits::survive_large_files();
    let args = remote::repeat_host_flag(args);
    let status = match Cli::try_parse_from(args) {
        Ok(cli) => cli.execute().unwrap_or_else(|error| {
            console::error(&error);
            Status::of(&error)
        }),
        Err(usage) => {
            _ = usage.print();
            if usage.use_stderr() { Status::BadInput } else { Status::Success }
        }
    };
    status as u8
}
