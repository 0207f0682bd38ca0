//! A guest's standard output and error, on their way to the controller.

mod line_buffer;
mod stderr_tail;
mod streams;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use alongside_arrays::Device;
use alongside_protocol::sync::Mutex;
use alongside_protocol::{Fault, OutputLine, OutputSink, Stream, Uid};
use wasmtime::component::{Linker, ResourceType};

use self::line_buffer::LineBuffer;
pub(crate) use self::stderr_tail::StderrTail;
use super::{Capability, Duplicate, Grant};
use crate::runtime::sandbox::Guest;

pub(crate) struct Stdio {
    pub(crate) printer: Arc<Printer>,
    open: streams::Open,
}

impl Capability for Stdio {
    fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        streams::define(linker)
    }

    fn grant(Grant { settings, .. }: &mut Grant<'_>) -> Result<Self, Fault> {
        let printer = Printer::new(settings.device, settings.uid, settings.output.clone());
        Ok(Self { printer, open: streams::Open::default() })
    }

    fn duplicate(
        guest: &mut Guest,
        ty: ResourceType,
        representation: u32,
    ) -> Option<Result<Duplicate, &'static str>> {
        streams::duplicate(guest, ty, representation).map(Ok)
    }
}

/// Collects what one guest prints, and passes it on when the guest is not running.
pub(crate) struct Printer {
    device: Device,
    uid: Uid,
    sink: OutputSink,
    buffer: Mutex<LineBuffer>,
    /// Whether anything was printed in this call, so that a silent one takes no lock.
    printed: AtomicBool,
}

impl Printer {
    fn new(device: Device, uid: Uid, sink: OutputSink) -> Arc<Self> {
        let buffer = Mutex::new(LineBuffer::new(Instant::now()));
        Arc::new(Self { device, uid, sink, buffer, printed: AtomicBool::new(false) })
    }

    pub(super) fn print(&self, stream: Stream, bytes: &[u8]) {
        self.printed.store(true, Relaxed);
        self.buffer.lock().write(stream, bytes, Instant::now());
    }

    /// Hands the finished lines to the sink.
    pub(crate) fn pass_on(&self) {
        if !self.printed.load(Relaxed) {
            return;
        }
        let lines = self.buffer.lock().take_lines();
        for (stream, text) in lines {
            let line = OutputLine::new(self.device, self.uid.0, stream, text);
            // The sink is the user's code, and its panic is no reason to lose the instance.
            _ = catch_unwind(AssertUnwindSafe(|| (self.sink)(line)));
        }
    }

    /// Ends a call's output, and gives the last that the guest wrote to stderr in it.
    pub(crate) fn finish(&self) -> StderrTail {
        if !self.printed.load(Relaxed) {
            return StderrTail::default();
        }
        let stderr_tail = self.buffer.lock().finish();
        self.pass_on();
        self.printed.store(false, Relaxed);
        stderr_tail
    }
}
