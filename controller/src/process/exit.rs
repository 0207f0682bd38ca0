//! Making a normal exit wait for destructors, since dropping a handle never does.

use std::sync::{Arc, Once};
use std::time::Duration;

use parking_lot::Mutex;

use crate::cluster::Hosts;
use crate::process::block_for;

/// Pending calls get 5 s, and destructors 5 s more.
const PATIENCE: Duration = Duration::from_secs(15);

/// The clusters that have not finished closing. In a forked child this also keeps the parent's from
/// ever being dropped.
static OPEN: Mutex<Vec<Arc<Hosts>>> = Mutex::new(Vec::new());

pub(crate) fn opened(hosts: &Arc<Hosts>) {
    static REGISTERED: Once = Once::new();
    // SAFETY: `close_all` takes no arguments and, being `extern "C"`, cannot unwind into the C library.
    REGISTERED.call_once(|| _ = unsafe { libc::atexit(close_all) });
    OPEN.lock().push(hosts.clone());
}

pub(crate) fn closed(hosts: &Arc<Hosts>) {
    OPEN.lock().retain(|open| !Arc::ptr_eq(open, hosts));
}

/// Closes every cluster of this process, and waits for a bounded time.
pub extern "C" fn close_all() {
    // A forked child may have inherited the lock from a thread that it does not have.
    let Some(open) = OPEN.try_lock_for(Duration::from_millis(100)).map(|open| open.clone()) else {
        return;
    };
    open.iter().for_each(Hosts::start_closing);
    block_for(PATIENCE, async {
        for hosts in &open {
            hosts.closed().await;
        }
    });
}
