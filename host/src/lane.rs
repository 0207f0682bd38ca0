//! Running one instance's jobs one at a time, in order.

use std::collections::VecDeque;

use parking_lot::Mutex;

/// A state, and the jobs that wait for it. Whoever holds the state runs the jobs, so an idle lane
/// needs no task and a running one no lock.
pub(crate) struct Lane<S, J>(Mutex<Queue<S, J>>);

struct Queue<S, J> {
    idle: Option<S>,
    waiting: VecDeque<J>,
}

impl<S, J> Lane<S, J> {
    pub(crate) fn new(state: S) -> Self {
        Self(Mutex::new(Queue { idle: Some(state), waiting: VecDeque::new() }))
    }

    /// Gives `job` its place. If the lane was idle, the caller must run it, then ask for the `next`.
    pub(crate) fn enqueue(&self, job: J) -> Option<(S, J)> {
        let mut queue = self.0.lock();
        let Some(state) = queue.idle.take() else {
            queue.waiting.push_back(job);
            return None;
        };
        Some((state, job))
    }

    /// The next job to run. If there is none, the lane takes its state back and is idle.
    pub(crate) fn next(&self, state: S) -> Option<(S, J)> {
        let mut queue = self.0.lock();
        let Some(job) = queue.waiting.pop_front() else {
            queue.idle = Some(state);
            return None;
        };
        Some((state, job))
    }

    /// Takes a job out of the queue, if it is still waiting.
    pub(crate) fn withdraw(&self, wanted: impl FnMut(&J) -> bool) -> Option<J> {
        let mut queue = self.0.lock();
        let position = queue.waiting.iter().position(wanted)?;
        queue.waiting.remove(position)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_run_in_order_and_only_one_caller_holds_the_state() {
        let lane = Lane::new("state");
        assert_eq!(lane.enqueue(1), Some(("state", 1)));
        assert_eq!([2, 3, 4].map(|job| lane.enqueue(job)), [None; 3]);
        assert_eq!(lane.withdraw(|job| *job == 3), Some(3));
        assert_eq!(lane.next("state"), Some(("state", 2)));
        assert_eq!(lane.next("state"), Some(("state", 4)));
        assert_eq!(lane.next("state"), None);
        assert_eq!(lane.enqueue(5), Some(("state", 5)));
    }
}
