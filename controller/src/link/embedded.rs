//! A host in this process, which is handed each message as a value.

use std::sync::{Arc, Weak};

use alongside_host::Session;
use alongside_protocol::sync::Mutex;
use alongside_protocol::{ErrorKind, Fault, Notice, Reply, Request, Response, Returned, Version};

use super::{Link, ReadyWork};

/// It lets go of the host once that is closed, so that handles which outlive their cluster keep
/// neither its threads nor its pool of sandboxes.
pub(crate) struct EmbeddedLink {
    owner: Arc<Mutex<Option<Arc<Session>>>>,
    session: Weak<Session>,
}

impl EmbeddedLink {
    pub(crate) fn new(session: Session) -> Self {
        let session = Arc::new(session);
        Self { session: Arc::downgrade(&session), owner: Arc::new(Mutex::new(Some(session))) }
    }
}

impl Link for EmbeddedLink {
    fn request(&self, request: Request, mut reply: Reply) -> Option<ReadyWork> {
        let Some(session) = self.session.upgrade() else {
            match request {
                // Closing has removed every object.
                Request::Remove(_, devices) => reply.send(Response::Outcomes(
                    devices.iter().map(|_| Ok(Returned::NOTHING)).collect(),
                )),
                _ => reply.fail(Fault::new(ErrorKind::Deleted, "the cluster is closed")),
            }
            return None;
        };
        if matches!(request, Request::Close) {
            let slot = self.owner.clone();
            reply = Reply::new(move |response| {
                let closed = slot.lock().take();
                drop(closed);
                reply.send(response);
            });
        }
        session.submit(request, reply)
    }

    fn notify(&self, notice: Notice) {
        if let Some(session) = self.session.upgrade() {
            session.notify(notice);
        }
    }

    fn version(&self) -> Version {
        Version::NEWEST
    }
}
