//! A host in this process, which is handed each message as a value.

use alongside_host::Session;
use alongside_protocol::{Notice, Request, Responder, Version};

use super::{Link, Turn};

impl Link for Session {
    fn request(&self, request: Request, respond: Responder) -> Option<Turn> {
        self.submit(request, respond)
    }

    fn notify(&self, notice: Notice) {
        Session::notify(self, notice);
    }

    fn version(&self) -> Version {
        Version::NEWEST
    }
}
