//! The rendezvous at which all devices of one program make one call together.
//!
//! If each device called its own instance, they could take different places in the object's order.
//! And if only one failed, the others would go on, and wait for it in XLA's next collective.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use alongside::{Error, ErrorKind, Result};
use alongside_protocol::sync::Mutex;

use crate::call::Progress;
use crate::data::Payload;
use crate::frame::contained;
use crate::malformed;
use crate::objects::Handle;

/// How long a device waits for the others to arrive. The call itself may take any time.
const ARRIVAL_TIMEOUT: Duration = Duration::from_secs(60);
/// How often a waiting device checks whether the others can still arrive.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const FAILURES_KEPT: usize = 16;

static TABLE: Mutex<Table> =
    Mutex::new(Table { open: Vec::new(), failures: VecDeque::new(), opened: 0 });

/// What all participants of one call have in common.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Key {
    pub(crate) run: i64,
    pub(crate) site: i64,
    pub(crate) handle: Handle,
}

struct Table {
    /// Those that still lack a participant, oldest first.
    open: Vec<Rendezvous>,
    /// The latest runs in which a call failed. Their devices may never reach their other calls.
    failures: VecDeque<(i64, Error)>,
    opened: u64,
}

struct Rendezvous {
    id: u64,
    key: Key,
    /// By rank.
    participants: Vec<Option<Participant>>,
}

struct Participant {
    operands: Payload,
    reply: SyncSender<Result<Payload>>,
}

/// The results that one device will get.
pub(crate) struct PendingResults {
    rendezvous: u64,
    reply: Receiver<Result<Payload>>,
}

/// Joins as `rank` of `count`. The last to arrive runs `call`, which takes each rank's operands and
/// gives each rank's results.
pub(crate) fn arrive(
    key: Key,
    rank: usize,
    count: usize,
    operands: Payload,
    call: impl FnOnce(&[Payload]) -> Result<Vec<Payload>>,
) -> Result<Progress> {
    if rank >= count {
        return Err(malformed("operands"));
    }
    let (sender, reply) = sync_channel(1);
    let (rendezvous, complete) =
        TABLE.lock().join(key, rank, count, Participant { operands, reply: sender });
    let pending = PendingResults { rendezvous, reply };
    let Some(complete) = complete else { return Ok(Progress::Waiting(pending)) };

    let participants = complete.participants.into_iter().flatten();
    let (operands, replies): (Vec<_>, Vec<_>) =
        participants.map(|Participant { operands, reply }| (operands, reply)).unzip();
    match contained(|| call(&operands)) {
        Ok(results) => replies.iter().zip(results).for_each(|(to, own)| _ = to.send(Ok(own))),
        Err(error) => {
            abort_run(key.run, &error);
            replies.iter().for_each(|to| _ = to.send(Err(error.clone())));
        }
    }
    pending.wait().map(Progress::Done)
}

/// Fails the devices that wait at any rendezvous of this run.
pub(crate) fn abort_run(run: i64, cause: &Error) {
    TABLE.lock().record_failure(run, cause.clone());
}

impl PendingResults {
    /// Blocks until the call has been made, or cannot be.
    pub(crate) fn wait(self) -> Result<Payload> {
        self.wait_for(ARRIVAL_TIMEOUT)
    }

    fn wait_for(self, timeout: Duration) -> Result<Payload> {
        let arrived = Instant::now();
        loop {
            match self.reply.recv_timeout(POLL_INTERVAL.min(timeout)) {
                Ok(reply) => return reply,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(malformed("results"));
                }
                Err(_) => {
                    TABLE.lock().abort_if_stuck(self.rendezvous, arrived.elapsed() >= timeout)
                }
            }
        }
    }
}

impl Table {
    /// Gives the id of the rendezvous, and the rendezvous too if this participant completes it.
    fn join(
        &mut self,
        key: Key,
        rank: usize,
        count: usize,
        participant: Participant,
    ) -> (u64, Option<Rendezvous>) {
        let lacks_rank = |open: &Rendezvous| open.key == key && open.participants[rank].is_none();
        let nth = self.open.iter().position(lacks_rank).unwrap_or_else(|| {
            self.opened += 1;
            let participants = (0..count).map(|_| None).collect();
            self.open.push(Rendezvous { id: self.opened, key, participants });
            self.open.len() - 1
        });
        let Rendezvous { id, participants, .. } = &mut self.open[nth];
        participants[rank] = Some(participant);
        (*id, participants.iter().all(Option::is_some).then(|| self.open.remove(nth)))
    }

    fn record_failure(&mut self, run: i64, error: Error) {
        self.failures.truncate(FAILURES_KEPT - 1);
        self.failures.push_front((run, error));
    }

    /// Fails a rendezvous that is still open, if it is `overdue` or its run has failed.
    fn abort_if_stuck(&mut self, id: u64, overdue: bool) {
        let Some(nth) = self.open.iter().position(|open| open.id == id) else { return };
        let Rendezvous { key, participants, .. } = &self.open[nth];
        let cause = match self.failures.iter().find(|(run, _)| *run == key.run) {
            Some((_, cause)) => cause.clone(),
            None if overdue => {
                let absent: Vec<_> =
                    (0..participants.len()).filter(|rank| participants[*rank].is_none()).collect();
                let message = format!(
                    "the call was not made: the program's devices at the indices {absent:?} did \
                     not reach it within {ARRIVAL_TIMEOUT:?} of the first"
                );
                Error::new(ErrorKind::Timeout, message)
            }
            None => return,
        };
        for participant in self.open.remove(nth).participants.into_iter().flatten() {
            _ = participant.reply.send(Err(cause.clone()));
        }
    }
}

#[cfg(test)]
mod tests {
    use smallvec::smallvec;

    use super::*;
    use crate::data::Data;
    use crate::invalid;

    /// Brings one byte to a rendezvous of two, which swaps them, or fails for a zero.
    fn bring(run: i64, site: i64, rank: usize, byte: u8) -> Result<Progress> {
        let key = Key { run, site, handle: [0; 3] };
        arrive(key, rank, 2, smallvec![Data::copy_of(&[byte])?], |operands| match byte {
            0 => Err(invalid("a zero")),
            _ => Ok(operands.iter().rev().cloned().collect()),
        })
    }

    fn finish(progress: Result<Progress>, timeout: Duration) -> Result<u8> {
        Ok(match progress? {
            Progress::Done(payload) => payload[0][0],
            Progress::Waiting(pending) => pending.wait_for(timeout)?[0][0],
        })
    }

    #[test]
    fn one_thread_can_bring_all_devices_to_their_calls_in_any_order() {
        let arrivals = [(1, 0, 10), (2, 1, 21), (1, 0, 30), (2, 0, 20), (1, 1, 11), (1, 1, 31)];
        let progress = arrivals.map(|(site, rank, byte)| bring(-1, site, rank, byte));
        assert_eq!(
            progress.map(|own| finish(own, ARRIVAL_TIMEOUT).unwrap()),
            [11, 20, 31, 21, 10, 30]
        );
    }

    #[test]
    fn a_failure_reaches_every_device_and_those_left_waiting_for_another_call() {
        for progress in [bring(-2, 1, 0, 1), bring(-2, 2, 0, 1), bring(-2, 1, 1, 0)] {
            assert_eq!(finish(progress, ARRIVAL_TIMEOUT).unwrap_err().message(), "a zero");
        }
    }

    #[test]
    fn a_device_that_never_comes_is_named_and_its_rendezvous_is_forgotten() {
        let error = finish(bring(-3, 1, 0, 1), Duration::ZERO).unwrap_err();
        assert!(error.message().contains("at the indices [1] did not reach it"), "{error}");
        assert!(TABLE.lock().open.iter().all(|open| open.key.run != -3));
    }
}
