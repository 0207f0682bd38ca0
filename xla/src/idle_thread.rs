//! Threads that wait in XLA's place.
//!
//! No job ever queues behind another. XLA goes on with a device's program on the thread that ends
//! its call, and may block there until the other devices have gone on too.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

use alongside::{Error, ErrorKind, Result};
use alongside_protocol::sync::Mutex;

type Job = Box<dyn FnOnce() + Send>;

/// As much as a main thread usually has, since compiled programs run on it.
const STACK_BYTES: usize = 8 << 20;

/// They are kept for good: there are about as many as devices have ever waited at once.
static IDLE: Mutex<Vec<IdleThread>> = Mutex::new(Vec::new());

/// A thread with nothing else to do.
pub(crate) struct IdleThread(SyncSender<(Job, IdleThread)>);

impl IdleThread {
    pub(crate) fn reserve() -> Result<Self> {
        if let Some(idle) = IDLE.lock().pop() {
            return Ok(idle);
        }
        let (sender, jobs) = sync_channel::<(Job, Self)>(1);
        let thread = thread::Builder::new().name("alongside-xla".into()).stack_size(STACK_BYTES);
        let serve = move || {
            for (job, itself) in jobs {
                job();
                IDLE.lock().push(itself);
            }
        };
        match thread.spawn(serve) {
            Ok(_) => Ok(Self(sender)),
            Err(error) => {
                Err(Error::new(ErrorKind::Limit, format!("no thread can start: {error}")))
            }
        }
    }

    pub(crate) fn run(self, job: impl FnOnce() + Send + 'static) {
        // The thread listens for as long as this sender exists.
        _ = self.0.clone().send((Box::new(job), self));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Barrier};

    use super::*;

    #[test]
    fn jobs_that_wait_for_each_other_all_run() {
        for _ in 0..3 {
            let barrier = Arc::new(Barrier::new(9));
            let (sender, passed) = sync_channel(8);
            for nth in 0..8 {
                let (barrier, sender) = (barrier.clone(), sender.clone());
                IdleThread::reserve().unwrap().run(move || {
                    barrier.wait();
                    sender.send(nth).unwrap();
                });
            }
            barrier.wait();
            assert_eq!(passed.iter().take(8).sum::<u32>(), 28);
        }
    }
}
