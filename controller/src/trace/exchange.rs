//! What a trace keeps of one request to one host, and of its answer. It keeps no values.

use std::sync::{Arc, OnceLock};

use alongside_arrays::Device;
use alongside_protocol::{Clock, Fault, Response, Signature, Timing, Uid, printable};

use crate::object::{STREAM_CLOSE, STREAM_NEXT_SUFFIX};

/// How much is kept of a name, or of an error's message.
const MAX_TEXT_CHARS: usize = 200;

/// In a Python guest's error, what follows this is the exception's fields, which are not for people.
/// The mark starts with a zero byte, which the host has escaped.
const EXCEPTION_MARK: &str = "\\u{0}alongside-exception:";

pub(super) struct Exchange {
    pub(super) host: Arc<Host>,
    pub(super) subject: Subject,
    pub(super) devices: Box<[Device]>,
    /// The tensor data in the request.
    pub(super) bytes: usize,
    /// On the controller's clock.
    pub(super) sent: u64,
    pub(super) answer: OnceLock<Answer>,
}

/// A host of one cluster. They sort as the clusters were made, and then as their devices do.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Host {
    pub(super) cluster: u64,
    pub(super) index: usize,
    pub(super) address: Option<String>,
}

pub(super) enum Subject {
    Call {
        name: Arc<str>,
        uid: Uid,
    },
    Put,
    Read,
    /// A request for the host's time.
    Clock,
}

pub(super) struct Answer {
    /// On the controller's clock.
    pub(super) received: u64,
    /// The tensor data in the answer.
    pub(super) bytes: usize,
    /// As the host gave it, so it may be anything.
    pub(super) timing: Option<Arc<Timing>>,
    errors: Errors,
}

enum Errors {
    /// The request failed as a whole.
    All(Box<str>),
    /// By the device's position in the request, in ascending order.
    Each(Box<[(usize, Box<str>)]>),
}

impl Exchange {
    /// Keeps what the timeline needs of the response, and gives it back without its times.
    pub(super) fn receive(&self, response: Response) -> Response {
        let received = Clock::now();
        let (response, timing) = match response {
            Response::Timed(outcomes, timing) => (Response::Outcomes(outcomes), Some(timing)),
            other => (other, None),
        };
        let count = self.devices.len();
        let errors = match &response {
            Response::Failed(fault) => Errors::All(describe(fault)),
            Response::Outcomes(outcomes) => Errors::Each(
                (0..count)
                    .zip(outcomes)
                    .filter_map(|(nth, outcome)| Some((nth, describe(outcome.as_ref().err()?))))
                    .collect(),
            ),
            _ => Errors::Each(Box::default()),
        };
        let timing = timing.filter(|timing| timing.devices.len() == count);
        _ = self.answer.set(Answer { received, bytes: response.tensor_bytes(), timing, errors });
        response
    }

    /// Whether it is a call that the host answered device by device, but without times.
    pub(super) fn host_is_too_old(&self) -> bool {
        matches!(self.subject, Subject::Call { .. })
            && matches!(
                self.answer.get(),
                Some(Answer { timing: None, errors: Errors::Each(_), .. })
            )
    }
}

impl Answer {
    /// Why the request failed on the device at this position, if it did.
    pub(super) fn error(&self, position: usize) -> Option<&str> {
        match &self.errors {
            Errors::All(error) => Some(error),
            Errors::Each(errors) => {
                let found = errors.binary_search_by_key(&position, |(nth, _)| *nth).ok()?;
                Some(&errors[found].1)
            }
        }
    }
}

impl Host {
    pub(super) fn name(&self) -> &str {
        self.address.as_deref().unwrap_or("this process")
    }
}

/// What a timeline calls a call, on an object that `constructor` made if there is one.
pub(crate) fn call_name(signature: &Signature, constructor: Option<&Signature>) -> String {
    let class = constructor.and_then(|made| made.label.get()).or(signature.class.as_ref());
    let name = match signature.name.as_str() {
        _ if signature.saves() => "snapshot".to_owned(),
        "alongside-attribute" => "<attribute>".to_owned(),
        STREAM_CLOSE => "<close stream>".to_owned(),
        name => name.replace(STREAM_NEXT_SUFFIX, " (next)"),
    };
    let path = match (signature.label.get(), class) {
        (Some(label), _) => label.clone(),
        (None, Some(class)) => format!("{class}.{name}"),
        (None, None) => name,
    };
    printable(&path, MAX_TEXT_CHARS)
}

fn describe(fault: &Fault) -> Box<str> {
    format!("{}: {}", fault.kind, summary(&fault.message)).into()
}

/// The message as one short line. Of a Python traceback, it starts where the exception is named.
fn summary(message: &str) -> String {
    let message = message.split_once(EXCEPTION_MARK).map_or(message, |(text, _)| text);
    // An exception group's own lines have this margin.
    let lines: Vec<&str> =
        message.lines().map(|line| line.strip_prefix("  | ").unwrap_or(line)).collect();
    let is_traceback = message.contains("Traceback (most recent call last):");
    let start = match lines.iter().rposition(|line| line.starts_with("  File \"")) {
        Some(frame) if is_traceback => {
            (frame..lines.len()).find(|nth| !lines[*nth].starts_with(' ')).unwrap_or(0)
        }
        _ => 0,
    };
    let kept: Vec<&str> = lines[start..].iter().map(|line| line.trim()).collect();
    printable(&kept.join(" "), MAX_TEXT_CHARS)
}
