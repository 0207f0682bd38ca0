//! A line that counts the seconds of a long wait, on a terminal only.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

/// Does `work`, shows `activity` once it has taken a second, and clears that at the end.
pub(crate) fn during<T>(activity: &str, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            let mut seconds = 0;
            while ended.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                seconds += 1;
                _ = write!(io::stderr(), "\r{activity}... {seconds} s");
            }
            if seconds > 0 {
                _ = write!(io::stderr(), "\r\x1b[K");
            }
        });
        work()
    })
}
