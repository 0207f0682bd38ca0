//! Where the devices of one program come together to make one call.
//!
//! Were each to call its own instance, they could take different places in the object's order. And
//! if only one failed, the others would go on, to wait for it in XLA's next collective.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use alongside::{Error, ErrorKind, Result};
use parking_lot::Mutex;

use crate::call::Progress;
use crate::data::Payload;
use crate::frame::contained;
use crate::malformed;
use crate::objects::Handle;

/// How long a device waits for the others to arrive. The call itself may take any time.
const PATIENCE: Duration = Duration::from_secs(60);
/// How often it looks whether they still can.
const GLANCE: Duration = Duration::from_millis(500);
const FAILURES_KEPT: usize = 16;

static HALL: Mutex<Hall> =
    Mutex::new(Hall { open: Vec::new(), failures: VecDeque::new(), opened: 0 });

/// What all who come to one call agree on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Occasion {
    pub(crate) run: i64,
    pub(crate) site: i64,
    pub(crate) handle: Handle,
}

struct Hall {
    /// Those with an empty seat, oldest first.
    open: Vec<Meeting>,
    /// The latest runs in which a call failed. Their devices may never reach their other calls.
    failures: VecDeque<(i64, Error)>,
    opened: u64,
}

struct Meeting {
    number: u64,
    occasion: Occasion,
    seats: Vec<Option<Seated>>,
}

struct Seated {
    operands: Payload,
    reply: SyncSender<Result<Payload>>,
}

/// One device's claim to its results.
pub(crate) struct Ticket {
    meeting: u64,
    reply: Receiver<Result<Payload>>,
}

/// Takes a seat. The last to do so runs `lead`, which gives each seat's results for its operands.
pub(crate) fn arrive(
    occasion: Occasion,
    seat: usize,
    seats: usize,
    operands: Payload,
    lead: impl FnOnce(&[Payload]) -> Result<Vec<Payload>>,
) -> Result<Progress> {
    if seat >= seats {
        return Err(malformed("operands"));
    }
    let (sender, reply) = sync_channel(1);
    let (meeting, full) =
        HALL.lock().seat(occasion, seat, seats, Seated { operands, reply: sender });
    let ticket = Ticket { meeting, reply };
    let Some(full) = full else { return Ok(Progress::Waiting(ticket)) };

    let (operands, replies): (Vec<_>, Vec<_>) =
        full.seats.into_iter().flatten().map(|it| (it.operands, it.reply)).unzip();
    match contained(|| lead(&operands)) {
        Ok(results) => replies.iter().zip(results).for_each(|(to, it)| _ = to.send(Ok(it))),
        Err(error) => {
            call_off(occasion.run, &error);
            replies.iter().for_each(|to| _ = to.send(Err(error.clone())));
        }
    }
    ticket.wait().map(Progress::Done)
}

/// Fails the devices that wait at any of a run's meetings.
pub(crate) fn call_off(run: i64, cause: &Error) {
    HALL.lock().record_failure(run, cause.clone());
}

impl Ticket {
    /// Blocks until the call has been made, or cannot be.
    pub(crate) fn wait(self) -> Result<Payload> {
        self.wait_for(PATIENCE)
    }

    fn wait_for(self, patience: Duration) -> Result<Payload> {
        let arrived = Instant::now();
        loop {
            match self.reply.recv_timeout(GLANCE.min(patience)) {
                Ok(reply) => return reply,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(malformed("results"));
                }
                Err(_) => HALL.lock().review(self.meeting, arrived.elapsed() >= patience),
            }
        }
    }
}

impl Hall {
    /// Gives the meeting's number, and the meeting too if that was its last seat.
    fn seat(
        &mut self,
        occasion: Occasion,
        seat: usize,
        seats: usize,
        seated: Seated,
    ) -> (u64, Option<Meeting>) {
        let vacant = |it: &Meeting| it.occasion == occasion && it.seats[seat].is_none();
        let nth = self.open.iter().position(vacant).unwrap_or_else(|| {
            self.opened += 1;
            let seats = (0..seats).map(|_| None).collect();
            self.open.push(Meeting { number: self.opened, occasion, seats });
            self.open.len() - 1
        });
        let meeting = &mut self.open[nth];
        meeting.seats[seat] = Some(seated);
        (meeting.number, meeting.seats.iter().all(Option::is_some).then(|| self.open.remove(nth)))
    }

    fn record_failure(&mut self, run: i64, error: Error) {
        self.failures.truncate(FAILURES_KEPT - 1);
        self.failures.push_front((run, error));
    }

    /// Calls a meeting off if it is still open, and `overdue` or in a run that has failed.
    fn review(&mut self, number: u64, overdue: bool) {
        let Some(nth) = self.open.iter().position(|it| it.number == number) else { return };
        let Meeting { occasion, seats, .. } = &self.open[nth];
        let cause = match self.failures.iter().find(|(run, _)| *run == occasion.run) {
            Some((_, cause)) => cause.clone(),
            None if overdue => {
                let absent: Vec<_> = (0..seats.len()).filter(|it| seats[*it].is_none()).collect();
                let message = format!(
                    "the call was not made: the program's devices at the indices {absent:?} did \
                     not reach it within {PATIENCE:?} of the first"
                );
                Error::new(ErrorKind::Timeout, message)
            }
            None => return,
        };
        for seated in self.open.remove(nth).seats.into_iter().flatten() {
            _ = seated.reply.send(Err(cause.clone()));
        }
    }
}

#[cfg(test)]
mod tests {
    use smallvec::smallvec;

    use super::*;
    use crate::data::Data;
    use crate::invalid;

    /// Brings one byte to a meeting of two, which swaps them, or fails for a zero.
    fn bring(run: i64, site: i64, seat: usize, byte: u8) -> Result<Progress> {
        let occasion = Occasion { run, site, handle: [0; 3] };
        arrive(occasion, seat, 2, smallvec![Data::copy_of(&[byte])?], |operands| match byte {
            0 => Err(invalid("a zero")),
            _ => Ok(operands.iter().rev().cloned().collect()),
        })
    }

    fn finish(progress: Result<Progress>, patience: Duration) -> Result<u8> {
        Ok(match progress? {
            Progress::Done(payload) => payload[0][0],
            Progress::Waiting(ticket) => ticket.wait_for(patience)?[0][0],
        })
    }

    #[test]
    fn one_thread_can_bring_all_devices_to_their_calls_in_any_order() {
        let arrivals = [(1, 0, 10), (2, 1, 21), (1, 0, 30), (2, 0, 20), (1, 1, 11), (1, 1, 31)];
        let progress = arrivals.map(|(site, seat, byte)| bring(-1, site, seat, byte));
        assert_eq!(progress.map(|it| finish(it, PATIENCE).unwrap()), [11, 20, 31, 21, 10, 30]);
    }

    #[test]
    fn a_failure_reaches_every_device_and_those_left_waiting_for_another_call() {
        for progress in [bring(-2, 1, 0, 1), bring(-2, 2, 0, 1), bring(-2, 1, 1, 0)] {
            assert_eq!(finish(progress, PATIENCE).unwrap_err().message(), "a zero");
        }
    }

    #[test]
    fn a_device_that_never_comes_is_named_and_its_meeting_is_forgotten() {
        let error = finish(bring(-3, 1, 0, 1), Duration::ZERO).unwrap_err();
        assert!(error.message().contains("at the indices [1] did not reach it"), "{error}");
        assert!(HALL.lock().open.iter().all(|it| it.occasion.run != -3));
    }
}
