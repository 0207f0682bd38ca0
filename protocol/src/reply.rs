//! The way back for one answer, and joining several answers into one.

use std::ops::Range;
use std::sync::Arc;
use std::{fmt, mem};

use crate::sync::Mutex;

use crate::{ErrorKind, Fault, Response};

/// Where one answer goes. It gets exactly one: a reply that is dropped sends a failure, so a caller
/// is never left waiting.
#[must_use = "a reply that is dropped sends a failure"]
pub struct Reply<T: FromFault = Response>(Option<Receiver<T>>);

/// An answer that can report a failure.
pub trait FromFault: Send + 'static {
    /// The answer that reports `fault`.
    fn from_fault(fault: Fault) -> Self;
}

enum Receiver<T> {
    Callback(Box<dyn FnOnce(T) + Send>),
    Part { gather: Arc<Mutex<Gather<T>>>, position: usize },
}

/// The answers to the parts of one reply, as far as they have come.
struct Gather<T> {
    answers: Vec<Option<T>>,
    missing: usize,
    on_complete: Option<Box<dyn FnOnce(Vec<T>) + Send>>,
}

/// The replies that [`Reply::gather`] has not handed out yet. They fail too if they are dropped.
enum Parts<T: FromFault> {
    AtMostOne(Option<Reply<T>>),
    Several(Arc<Mutex<Gather<T>>>, Range<usize>),
}

impl<T: FromFault> Reply<T> {
    /// A reply that calls `on_answer`. That may happen on any thread, so it must not block.
    pub fn new(on_answer: impl FnOnce(T) + Send + 'static) -> Self {
        Self(Some(Receiver::Callback(Box::new(on_answer))))
    }

    /// Makes `count` replies. The last of them to be sent calls `on_complete` with all answers, in
    /// the order of the replies. If `count` is 0, `on_complete` is called before this returns.
    pub fn gather(
        count: usize,
        on_complete: impl FnOnce(Vec<T>) + Send + 'static,
    ) -> impl Iterator<Item = Self> {
        match count {
            0 => {
                on_complete(Vec::new());
                Parts::AtMostOne(None)
            }
            // The most common case needs no shared state.
            1 => Parts::AtMostOne(Some(Self::new(|answer| on_complete(vec![answer])))),
            _ => {
                let gather = Gather {
                    answers: (0..count).map(|_| None).collect(),
                    missing: count,
                    on_complete: Some(Box::new(on_complete)),
                };
                Parts::Several(Arc::new(Mutex::new(gather)), 0..count)
            }
        }
    }

    /// Sends the answer.
    pub fn send(mut self, answer: T) {
        if let Some(receiver) = self.0.take() {
            receiver.receive(answer);
        }
    }

    /// Sends a failure.
    pub fn fail(self, fault: Fault) {
        self.send(T::from_fault(fault));
    }
}

impl<T: FromFault> Drop for Reply<T> {
    fn drop(&mut self) {
        if let Some(receiver) = self.0.take() {
            receiver.receive(abandoned());
        }
    }
}

impl<T: FromFault> Receiver<T> {
    fn receive(self, answer: T) {
        let (gather, position) = match self {
            Self::Callback(on_answer) => return on_answer(answer),
            Self::Part { gather, position } => (gather, position),
        };
        let mut gather = gather.lock();
        gather.answers[position] = Some(answer);
        gather.missing -= 1;
        if gather.missing == 0
            && let Some(on_complete) = gather.on_complete.take()
        {
            let answers = mem::take(&mut gather.answers);
            drop(gather);
            // None is missing. Unlike `flatten`, `map` reuses the allocation.
            on_complete(
                answers.into_iter().map(|answer| answer.unwrap_or_else(abandoned)).collect(),
            );
        }
    }
}

impl<T: FromFault> Iterator for Parts<T> {
    type Item = Reply<T>;

    fn next(&mut self) -> Option<Reply<T>> {
        match self {
            Self::AtMostOne(reply) => reply.take(),
            Self::Several(gather, positions) => {
                let position = positions.next()?;
                Some(Reply(Some(Receiver::Part { gather: gather.clone(), position })))
            }
        }
    }
}

impl<T: FromFault> Drop for Parts<T> {
    fn drop(&mut self) {
        self.for_each(drop);
    }
}

/// The answer for work that was dropped before it had one.
pub fn abandoned<T: FromFault>() -> T {
    T::from_fault(Fault::new(ErrorKind::HostLost, "the host stopped without answering").started())
}

impl FromFault for Response {
    fn from_fault(fault: Fault) -> Self {
        Self::Failed(fault)
    }
}

impl<T: Send + 'static> FromFault for Result<T, Fault> {
    fn from_fault(fault: Fault) -> Self {
        Err(fault)
    }
}

impl<T: FromFault> fmt::Debug for Reply<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    type Answer = Result<usize, Fault>;

    fn gather(count: usize) -> (impl Iterator<Item = Reply<Answer>>, mpsc::Receiver<Vec<Answer>>) {
        let (sender, receiver) = mpsc::channel();
        (Reply::gather(count, move |answers| sender.send(answers).unwrap()), receiver)
    }

    #[test]
    fn a_dropped_reply_says_that_the_host_was_lost_and_that_the_work_may_have_started() {
        let (sender, receiver) = mpsc::channel();
        drop(Reply::new(move |response: Response| sender.send(response).unwrap()));
        let Ok(Response::Failed(fault)) = receiver.try_recv() else { panic!("it did not fail") };
        assert_eq!(fault.kind, ErrorKind::HostLost);
        assert_ne!(fault.progress, crate::Progress::NeverStarted);
    }

    #[test]
    fn gathered_answers_arrive_once_with_the_last_and_in_the_order_of_the_replies() {
        for count in 0..4 {
            let (replies, receiver) = gather(count);
            for (nth, reply) in replies.enumerate().collect::<Vec<_>>().into_iter().rev() {
                assert!(receiver.try_recv().is_err());
                reply.send(Ok(nth));
            }
            let expected: Vec<_> = (0..count).map(Ok).collect();
            assert_eq!(receiver.try_iter().collect::<Vec<_>>(), [expected]);
        }
    }

    #[test]
    fn a_part_that_is_dropped_or_never_taken_fails_alone() {
        let (mut replies, receiver) = gather(3);
        drop(replies.next());
        replies.next().unwrap().send(Ok(1));
        drop(replies);
        assert_eq!(receiver.try_recv().unwrap(), [abandoned(), Ok(1), abandoned()]);
    }
}
