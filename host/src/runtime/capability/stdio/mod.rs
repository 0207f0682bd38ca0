//! A guest's standard output and error, on their way to the controller.

mod line_buffer;
mod stderr_tail;

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Instant;

use alongside_arrays::Device;
use alongside_protocol::sync::Mutex;
use alongside_protocol::{Fault, OutputLine, OutputSink, Stream, Uid};
use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use self::line_buffer::LineBuffer;
pub(crate) use self::stderr_tail::StderrTail;
use super::{Capability, Grant};

/// The most that a guest may write at once, and so the longest that a write keeps the worker.
const MAX_WRITE_BYTES: usize = 64 << 10;

pub(crate) struct Stdio {
    pub(crate) printer: Arc<Printer>,
}

impl Capability for Stdio {
    fn grant(Grant { settings, wasi, .. }: &mut Grant<'_>) -> Result<Self, Fault> {
        let printer = Printer::new(settings.device, settings.uid, settings.output.clone());
        wasi.stdout(printer.stream(Stream::Stdout)).stderr(printer.stream(Stream::Stderr));
        Ok(Self { printer })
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

#[derive(Clone)]
struct PrinterStream(Arc<Printer>, Stream);

impl Printer {
    fn new(device: Device, uid: Uid, sink: OutputSink) -> Arc<Self> {
        let buffer = Mutex::new(LineBuffer::new(Instant::now()));
        Arc::new(Self { device, uid, sink, buffer, printed: AtomicBool::new(false) })
    }

    fn stream(self: &Arc<Self>, stream: Stream) -> PrinterStream {
        PrinterStream(self.clone(), stream)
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

impl PrinterStream {
    fn print(&self, bytes: &[u8]) {
        let Self(printer, stream) = self;
        printer.printed.store(true, Relaxed);
        printer.buffer.lock().write(*stream, bytes, Instant::now());
    }
}

impl IsTerminal for PrinterStream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for PrinterStream {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for PrinterStream {
    async fn ready(&mut self) {}
}

impl OutputStream for PrinterStream {
    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE_BYTES)
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.len() > MAX_WRITE_BYTES {
            return Err(StreamError::trap("the guest wrote more than `check-write` allowed"));
        }
        self.print(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }
}

impl AsyncWrite for PrinterStream {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.print(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
