//! A file descriptor in reserve, with which a host that has no others can tell a controller so.

use std::fs::File;

use alongside_protocol::sync::Mutex;
use alongside_protocol::{ErrorKind, Fault};

#[derive(Default)]
pub(super) struct SpareDescriptor(Mutex<Option<File>>);

impl SpareDescriptor {
    /// Gives it up, so that one more connection can be accepted.
    pub(super) fn release(&self) {
        *self.0.lock() = None;
    }

    /// Makes sure that there is one. A controller is admitted only if there is.
    pub(super) fn keep(&self) -> Result<(), Fault> {
        let mut spare = self.0.lock();
        if spare.is_none() {
            match File::open("/") {
                Ok(file) => *spare = Some(file),
                Err(error) if is_shortage(&error) => {
                    let message = "the host has no file descriptors left; raise its `ulimit -n`";
                    return Err(Fault::new(ErrorKind::Limit, message));
                }
                Err(_) => {}
            }
        }
        Ok(())
    }
}

fn is_shortage(error: &std::io::Error) -> bool {
    use rustix::io::Errno;
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}
