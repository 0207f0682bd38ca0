//! The `alongside` binary.

use std::process::ExitCode;

fn main() -> ExitCode {
    alongside_cli::main(std::env::args_os()).into()
}
