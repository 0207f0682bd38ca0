//! A host in this process, which is handed each message as a value.

use alongside_host::Session;
use alongside_protocol::{Notice, Reply, Request, Version};

use super::{Link, ReadyWork};

impl Link for Session {
    fn request(&self, request: Request, reply: Reply) -> Option<ReadyWork> {
        self.submit(request, reply)
    }

    fn notify(&self, notice: Notice) {
        Session::notify(self, notice);
    }

    fn version(&self) -> Version {
        Version::NEWEST
    }
}
