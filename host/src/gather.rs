//! One reply for several devices.

use std::sync::Arc;

use alongside_protocol::{ErrorKind, Fault, Outcome, Returned};
use parking_lot::Mutex;

struct Gather {
    outcomes: Vec<Outcome>,
    missing: usize,
    reply: Option<Box<dyn FnOnce(Vec<Outcome>) + Send>>,
}

/// One device's part of a reply. Dropped unfinished, it reports a failure, so no caller is stranded.
pub(crate) struct Part {
    gather: Option<Arc<Mutex<Gather>>>,
    position: usize,
}

/// Splits a reply into `count` parts. The last to finish sends it.
pub(crate) fn gather(
    count: usize,
    reply: impl FnOnce(Vec<Outcome>) + Send + 'static,
) -> impl Iterator<Item = Part> {
    let gather = if count == 0 {
        reply(Vec::new());
        None
    } else {
        let outcomes = vec![Ok(Returned::NOTHING); count];
        Some(Arc::new(Mutex::new(Gather {
            outcomes,
            missing: count,
            reply: Some(Box::new(reply)),
        })))
    };
    (0..count).map(move |position| Part { gather: gather.clone(), position })
}

impl Part {
    pub(crate) fn finish(mut self, outcome: Outcome) {
        self.record(|| outcome);
    }

    fn record(&mut self, outcome: impl FnOnce() -> Outcome) {
        let Some(shared) = self.gather.take() else { return };
        let mut gather = shared.lock();
        gather.outcomes[self.position] = outcome();
        gather.missing -= 1;
        if gather.missing == 0
            && let Some(reply) = gather.reply.take()
        {
            let outcomes = std::mem::take(&mut gather.outcomes);
            drop(gather);
            reply(outcomes);
        }
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        self.record(|| Err(abandoned()));
    }
}

/// The failure of work that the host dropped without an answer.
pub(crate) fn abandoned() -> Fault {
    Fault::new(ErrorKind::HostLost, "the host stopped before the call had finished").started()
}
