//! The `alongside` binary.

use std::process::ExitCode;

fn main() -> ExitCode {
    // That is this very build, even after its file has been replaced.
    let arguments = vec![alongside_cli::COMPILE.into()];
    alongside_host::compile_in_children("/proc/self/exe".into(), arguments);
    alongside_cli::main(std::env::args_os()).into()
}
