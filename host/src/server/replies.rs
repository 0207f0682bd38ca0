//! The way back to one controller.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use alongside_protocol::{Fault, Response, ToController, Version};
use alongside_transport::{Bounds, ConnectionWriter, MessageEncoder, WriteHalf};

use super::ServerState;

pub(super) struct Replies {
    pub(super) writer: ConnectionWriter,
    encoder: MessageEncoder,
    held: AtomicBool,
}

impl Replies {
    pub(super) fn new(writer: WriteHalf, version: Version, shared: &ServerState) -> Self {
        let sent_bytes = shared.metrics.sent_bytes.clone();
        let bounds = Bounds::from_host(&shared.host.limits(), shared.host.device_count() as usize);
        Self {
            writer: ConnectionWriter::new(writer, move |bytes| _ = sent_bytes.inc_by(bytes as u64)),
            encoder: MessageEncoder { version, bounds },
            held: AtomicBool::new(false),
        }
    }

    pub(super) fn send(&self, message: &ToController) {
        _ = self.try_send(message);
    }

    pub(super) fn answer(&self, number: u64, response: Response) {
        if let Err(fault) = self.try_send(&ToController::Response(number, response)) {
            self.send(&ToController::Response(number, Response::Failed(fault.started())));
        }
    }

    /// Lets replies gather until they are [released](Self::release), so that one write sends many.
    pub(super) fn hold(&self) {
        self.held.store(true, SeqCst);
    }

    pub(super) fn release(&self) {
        if self.held.swap(false, SeqCst) {
            self.writer.flush();
        }
    }

    fn try_send(&self, message: &ToController) -> Result<(), Fault> {
        let queue = self.writer.queue();
        if !queue.is_closed() {
            queue.push(self.encoder.encode(message)?);
            if !self.held.load(SeqCst) {
                self.writer.flush();
            }
        }
        Ok(())
    }
}
