//! The way back to one controller.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use alongside_protocol::wire::{Bounds, Courier, Order, Outgoing, ToController, Writer};
use alongside_protocol::{Fault, Response};

use super::Shared;

pub(super) struct Replies {
    pub(super) courier: Courier,
    bounds: Bounds,
    held: AtomicBool,
}

impl Replies {
    pub(super) fn new(writer: Writer, shared: &Shared) -> Self {
        let sent_bytes = shared.metrics.sent_bytes.clone();
        Self {
            courier: Courier::new(writer, move |bytes| _ = sent_bytes.inc_by(bytes as u64)),
            bounds: Bounds::from_host(&shared.host.limits(), shared.host.device_count() as usize),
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
            self.courier.flush();
        }
    }

    fn try_send(&self, message: &ToController) -> Result<(), Fault> {
        let outbox = self.courier.outbox();
        if !outbox.is_closed() {
            outbox.push(Outgoing::new(message, Order::from(message), &self.bounds)?);
            if !self.held.load(SeqCst) {
                self.courier.flush();
            }
        }
        Ok(())
    }
}
