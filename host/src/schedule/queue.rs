//! Running one instance's jobs one at a time, in order.

use std::collections::VecDeque;

use alongside_protocol::sync::Mutex;

/// A state, and the jobs that wait for it. Whoever holds the state runs the jobs, so an idle queue
/// needs no task and a running one no lock.
pub(crate) struct SerialQueue<S, J>(Mutex<Inner<S, J>>);

struct Inner<S, J> {
    idle: Option<S>,
    waiting: VecDeque<J>,
}

impl<S, J> SerialQueue<S, J> {
    pub(crate) fn new(state: S) -> Self {
        Self(Mutex::new(Inner { idle: Some(state), waiting: VecDeque::new() }))
    }

    /// Gives `job` its place. If the queue was idle, the caller must run it, then ask for the `next`.
    pub(crate) fn enqueue(&self, job: J) -> Option<(S, J)> {
        let mut inner = self.0.lock();
        let Some(state) = inner.idle.take() else {
            inner.waiting.push_back(job);
            return None;
        };
        Some((state, job))
    }

    /// The next job to run. If there is none, the queue takes its state back and is idle.
    pub(crate) fn next(&self, state: S) -> Option<(S, J)> {
        let mut inner = self.0.lock();
        let Some(job) = inner.waiting.pop_front() else {
            inner.idle = Some(state);
            return None;
        };
        Some((state, job))
    }

    /// Takes a job out of the queue, if it is still waiting.
    ///
    /// It searches from both ends at once, since a backlog is cancelled in its order or in reverse.
    pub(crate) fn withdraw(&self, mut wanted: impl FnMut(&J) -> bool) -> Option<J> {
        let waiting = &mut self.0.lock().waiting;
        let count = waiting.len();
        let inwards = (0..count).flat_map(|nth| [nth, count - 1 - nth]);
        let position = inwards.take(count).find(|position| wanted(&waiting[*position]))?;
        waiting.remove(position)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_run_in_order_and_only_one_caller_holds_the_state() {
        let queue = SerialQueue::new("state");
        assert_eq!(queue.enqueue(1), Some(("state", 1)));
        assert_eq!([2, 3, 4].map(|job| queue.enqueue(job)), [None; 3]);
        assert_eq!(queue.withdraw(|job| *job == 3), Some(3));
        assert_eq!(queue.next("state"), Some(("state", 2)));
        assert_eq!(queue.next("state"), Some(("state", 4)));
        assert_eq!(queue.next("state"), None);
        assert_eq!(queue.enqueue(5), Some(("state", 5)));
    }

    #[test]
    fn withdrawing_a_backlog_from_either_end_looks_at_two_jobs_for_each() {
        for order in [(1..=1000).collect::<Vec<_>>(), (1..=1000).rev().collect()] {
            let (queue, mut looks) = (SerialQueue::new(()), 0);
            (0..=1000).for_each(|job| _ = queue.enqueue(job));
            for wanted in order {
                let is_wanted = |job: &i32| {
                    looks += 1;
                    *job == wanted
                };
                assert_eq!(queue.withdraw(is_wanted), Some(wanted));
            }
            assert!(looks <= 2000, "{looks}");
        }
    }
}
