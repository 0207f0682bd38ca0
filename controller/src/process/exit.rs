//! Making a normal exit wait for destructors, since dropping a handle never does.

use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use alongside_protocol::sync::{Mutex, PerProcess};

use crate::cluster::{Cluster, Hosts};
use crate::process::block_for;

/// Pending calls get 5 s, and destructors 5 s more.
const PATIENCE: Duration = Duration::from_secs(15);

/// The clusters that have not finished closing. In a forked child this also keeps the parent's from
/// ever being dropped.
static OPEN: PerProcess<Mutex<Vec<Arc<Hosts>>>> = PerProcess::new();

pub(crate) fn opened(hosts: &Arc<Hosts>) {
    static REGISTERED: Once = Once::new();
    // SAFETY: `close_all` takes no arguments and, being `extern "C"`, cannot unwind into the C library.
    REGISTERED.call_once(|| _ = unsafe { libc::atexit(close_all) });
    OPEN.get().lock().push(hosts.clone());
}

pub(crate) fn closed(hosts: &Arc<Hosts>) {
    OPEN.get().lock().retain(|open| !Arc::ptr_eq(open, hosts));
}

/// Closes every cluster of this process, and waits for a bounded time.
pub extern "C" fn close_all() {
    let open = OPEN.get().lock().clone();
    close(&open, PATIENCE);
}

/// As [`close_all`], for these clusters alone.
pub fn close_for_exit(clusters: impl IntoIterator<Item = Cluster>) {
    let hosts: Vec<_> = clusters.into_iter().map(|cluster| cluster.0.hosts.clone()).collect();
    close(&hosts, PATIENCE);
}

/// An exit comes here from each of its handlers, so only the first sets a cluster's deadline.
fn close(clusters: &[Arc<Hosts>], patience: Duration) {
    let deadline = Instant::now() + patience;
    clusters.iter().for_each(Hosts::start_closing);
    for hosts in clusters.iter().filter(|hosts| hosts.process.is_current()) {
        let deadline = hosts.exit_deadline.get_or_init(|| deadline);
        block_for(deadline.saturating_duration_since(Instant::now()), hosts.closed());
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use alongside_protocol::{Limits, Notice, Reply, Request, Version};

    use super::*;
    use crate::cluster::Peer;
    use crate::link::{Link, ReadyWork};

    /// A host that answers nothing.
    struct Stopped(Arc<Mutex<Vec<Reply>>>);

    impl Link for Stopped {
        fn request(&self, _: Request, reply: Reply) -> Option<ReadyWork> {
            self.0.lock().push(reply);
            None
        }

        fn notify(&self, _: Notice) {}

        fn version(&self) -> Version {
            Version::NEWEST
        }
    }

    #[test]
    fn a_second_exit_handler_does_not_wait_again_for_a_stopped_host() {
        let unanswered = Arc::<Mutex<Vec<Reply>>>::default();
        let (link, limits) = (Box::new(Stopped(unanswered.clone())), Limits::for_memory(1 << 30));
        let peer = Peer { link, address: None, gpus: vec![None], limits };
        let open = [Hosts::new(vec![peer], &BTreeSet::new()).unwrap()];
        close(&open, Duration::ZERO);
        let first = *open[0].exit_deadline.get().unwrap();
        close(&open, Duration::from_secs(3600));
        assert_eq!((open[0].exit_deadline.get(), unanswered.lock().len()), (Some(&first), 1));
        unanswered.lock().clear();
    }
}
