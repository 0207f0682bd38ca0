//! What happens on the controller's threads, for Python to pick up. Those threads never take the GIL.

use std::fmt::{self, Write};
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Weak};

use alongside::bindings::{Repeat, Repeats};
use alongside::{OutputLine, Stream};
use alongside_protocol::sync::{Mutex, PerProcess};
use pyo3::prelude::*;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

/// Beyond this much text waiting for Python, lines are dropped and counted.
const MAX_WAITING_BYTES: usize = 64 << 20;
const LINE_BYTES: usize = 64;

/// A device, an object's uid, whether it is from stderr, the text, and what a terminal shows after
/// the text, unless it leaves the line out.
type Line = (u32, u64, bool, String, Option<&'static str>);

/// Where the library's own warnings go.
static LATEST: PerProcess<Mutex<Weak<Queue>>> = PerProcess::new();

#[derive(Default)]
pub(crate) struct Queue {
    waiting: Mutex<Waiting>,
    changed: Condvar,
    /// Whether there is text that has not been logged, so that a silent call need not look.
    unlogged: AtomicBool,
    stopped: AtomicBool,
}

#[derive(Default)]
struct Waiting {
    lines: Vec<Line>,
    repeats: Repeats,
    warnings: Vec<String>,
    text_bytes: usize,
    dropped: usize,
    /// The tokens of calls that have ended.
    ended: Vec<u64>,
}

impl Queue {
    /// Has the package's `Context` log what has been printed, if there is anything.
    pub(crate) fn log(&self, context: &Bound<'_, PyAny>) -> PyResult<()> {
        if self.has_unlogged() {
            context.call_method0(pyo3::intern!(context.py(), "log_output"))?;
        }
        Ok(())
    }

    pub(crate) fn print(&self, line: OutputLine) {
        let note = match self.waiting.lock().repeats.judge(&line) {
            Repeat::Shown => Some(""),
            Repeat::Last => Some(Repeats::NOTE),
            Repeat::Hidden => None,
        };
        let OutputLine { device, uid, stream, text, .. } = line;
        self.add_text(text, |waiting, text| {
            waiting.lines.push((device.id(), uid, stream == Stream::Stderr, text, note))
        });
    }

    pub(crate) fn announce(&self, token: u64) {
        self.waiting.lock().ended.push(token);
        self.changed.notify_one();
    }

    fn has_unlogged(&self) -> bool {
        self.unlogged.load(Relaxed)
    }

    fn add_text(&self, text: String, add: impl FnOnce(&mut Waiting, String)) {
        let mut waiting = self.waiting.lock();
        if waiting.text_bytes < MAX_WAITING_BYTES {
            waiting.text_bytes += text.len() + LINE_BYTES;
            add(&mut waiting, text);
        } else {
            waiting.dropped += 1;
        }
        self.unlogged.store(true, Relaxed);
        self.changed.notify_one();
    }
}

#[pyclass(frozen, module = "alongside._native")]
pub(crate) struct Events(pub(crate) Arc<Queue>);

#[pymethods]
impl Events {
    #[new]
    fn new() -> Self {
        let queue = Arc::default();
        *LATEST.get().lock() = Arc::downgrade(&queue);
        _ = tracing_subscriber::registry().with(Warnings.with_filter(LevelFilter::WARN)).try_init();
        Self(queue)
    }

    /// Blocks until there is something to take, and says whether to go on.
    fn wait(&self, py: Python<'_>) -> bool {
        let Queue { waiting, changed, stopped, .. } = &*self.0;
        let idle = |waiting: &mut Waiting| {
            waiting.text_bytes == 0 && waiting.ended.is_empty() && !stopped.load(Relaxed)
        };
        py.detach(|| drop(changed.wait_while(waiting.lock(), idle)));
        !stopped.load(Relaxed)
    }

    /// Guests' lines, and the library's warnings.
    fn take_text(&self) -> (Vec<Line>, Vec<String>) {
        let mut waiting = self.0.waiting.lock();
        waiting.text_bytes = 0;
        if let dropped @ 1.. = mem::take(&mut waiting.dropped) {
            waiting
                .warnings
                .push(format!("{dropped} lines were dropped, as logging could not keep up"));
        }
        (mem::take(&mut waiting.lines), mem::take(&mut waiting.warnings))
    }

    /// Says that what was taken has been logged.
    fn logged(&self) {
        let waiting = self.0.waiting.lock();
        self.0.unlogged.store(waiting.text_bytes > 0, Relaxed);
    }

    fn take_ended(&self) -> Vec<u64> {
        mem::take(&mut self.0.waiting.lock().ended)
    }

    fn stop(&self) {
        let _waiting = self.0.waiting.lock();
        self.0.stopped.store(true, Relaxed);
        self.0.changed.notify_all();
    }
}

struct Warnings;

impl<S: tracing::Subscriber> Layer<S> for Warnings {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        let Some(queue) = LATEST.get().lock().upgrade() else { return };
        let mut text = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            _ = match field.name() {
                "message" => write!(text, "{value:?}"),
                name => write!(text, " {name}={value:?}"),
            };
        });
        queue.add_text(text, |waiting, text| waiting.warnings.push(text));
    }
}
