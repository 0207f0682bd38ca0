//! Laying spans out on tracks, and writing them in the Chrome trace format.
//!
//! A host is a process in that format, and each of its tracks a thread. A device has a track for
//! what it runs, and one for what is on its way or waiting. Viewers drop a span that partly overlaps
//! another on its track, so spans that overlap go on further tracks of the same name.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use alongside_arrays::Device;
use serde_json::{Value, json};

use super::exchange::{Host, Subject};
use super::stages::{Part, Times};

/// Thousands of calls may be waiting at once, and a track for each would hide everything else.
const MAX_QUEUE_TRACKS: usize = 4;

/// Times are written as microseconds, in multiples of an eighth. Those are exact as floats, so no
/// reader's rounding can make a span overlap the next.
const STEP_NANOS: u64 = 125;

/// Viewers show a track's id after its name, where a small one would look like a device's.
const FIRST_ID: usize = 1000;

struct Span<'a> {
    stage: Stage,
    start: u64,
    end: u64,
    part: &'a Part<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Request,
    Wait,
    Construct,
    Run,
    Answer,
    Put,
    Read,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum TrackKind {
    Calls,
    Queue,
}

type Tracks<'a> = BTreeMap<(Device, TrackKind), Vec<Span<'a>>>;

/// Writes a whole file, whose time 0 is `origin`.
pub(super) fn write(file: &mut impl Write, parts: &[Part<'_>], origin: u64) -> io::Result<()> {
    let mut hosts = BTreeMap::<&Host, Tracks<'_>>::new();
    for part in parts {
        let tracks = hosts.entry(&part.exchange.host).or_default();
        for span in spans(part) {
            tracks.entry((part.device, span.stage.track())).or_default().push(span);
        }
    }
    let clusters: BTreeSet<_> = hosts.keys().map(|host| host.cluster).collect();

    file.write_all(br#"{"traceEvents":["#)?;
    let mut separator = "\n";
    let mut emit = |event: Value| {
        file.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
        serde_json::to_writer(&mut *file, &event).map_err(io::Error::from)
    };
    let time = |nanos: u64| microseconds(nanos.saturating_sub(origin));
    let mut next_id = FIRST_ID;
    for (host, tracks) in hosts {
        let pid = next_id;
        next_id += 1;
        let name = match clusters.len() {
            1 => host.name().to_owned(),
            _ => format!("cluster {}: {}", clusters.range(..=host.cluster).count(), host.name()),
        };
        emit(json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}))?;
        for ((device, kind), spans) in tracks {
            let (name, most) = match kind {
                TrackKind::Calls => (format!("device {device} calls"), usize::MAX),
                TrackKind::Queue => (format!("device {device} queue"), MAX_QUEUE_TRACKS),
            };
            for track in lay_out(spans, most) {
                let tid = next_id;
                next_id += 1;
                emit(json!({
                    "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": name},
                }))?;
                for span in track {
                    let (category, name, args) = span.describe();
                    emit(json!({
                        "ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid,
                        "ts": time(span.start), "dur": time(span.end) - time(span.start),
                        "args": args,
                    }))?;
                }
            }
        }
    }
    file.write_all(b"\n]}\n")
}

/// A call always has a span for running, however short, since that holds its figures and its error.
fn spans<'a>(part: &'a Part<'a>) -> impl Iterator<Item = Span<'a>> {
    let Times { sent, arrived, constructing, running, ended, answered, received } = part.times;
    let stages = match part.exchange.subject {
        Subject::Call { .. } => vec![
            (Stage::Request, sent, arrived),
            (Stage::Wait, arrived, constructing),
            (Stage::Construct, constructing, running),
            (Stage::Run, running, ended),
            (Stage::Answer, answered, received),
        ],
        Subject::Put => vec![(Stage::Put, sent, received)],
        Subject::Read => vec![(Stage::Read, sent, received)],
        Subject::Clock => Vec::new(),
    };
    let spans = stages.into_iter().map(move |(stage, start, end)| Span { stage, start, end, part });
    spans.filter(|span| span.stage == Stage::Run || span.start < span.end)
}

/// Puts each span on the first track that is free. If `most` tracks are all taken, it is shown from
/// when one of them is free again.
fn lay_out(mut spans: Vec<Span<'_>>, most: usize) -> Vec<Vec<Span<'_>>> {
    spans.sort_by_key(|span| (span.start, span.end));
    let mut tracks: Vec<Vec<Span<'_>>> = Vec::new();
    let free_at = |track: &[Span<'_>]| track.last().map_or(0, |span| span.end);
    for span in spans {
        if let Some(track) = tracks.iter_mut().find(|track| free_at(track) <= span.start) {
            track.push(span);
        } else if tracks.len() < most {
            tracks.push(vec![span]);
        } else if let Some(track) = tracks.iter_mut().min_by_key(|track| free_at(track))
            && free_at(track) < span.end
        {
            let start = free_at(track);
            track.push(Span { start, ..span });
        }
    }
    tracks
}

impl Stage {
    fn track(self) -> TrackKind {
        match self {
            Self::Construct | Self::Run => TrackKind::Calls,
            _ => TrackKind::Queue,
        }
    }
}

impl Span<'_> {
    /// Its category, its name and its arguments.
    fn describe(&self) -> (&'static str, &str, Value) {
        let Part { exchange, answer, .. } = self.part;
        let (call, uid) = match &exchange.subject {
            Subject::Call { name, uid } => (&**name, uid.0),
            _ => ("", 0),
        };
        let (sent, received) = (exchange.bytes, answer.map_or(0, |answer| answer.bytes));
        match self.stage {
            Stage::Request => ("transfer", "request", json!({"call": call, "array_bytes": sent})),
            Stage::Answer => ("transfer", "answer", json!({"call": call, "array_bytes": received})),
            Stage::Wait => ("wait", "wait", json!({"call": call})),
            Stage::Construct => ("construct", "construct", json!({"call": call})),
            Stage::Run => ("call", call, self.with_outcome(figures(self.part, uid))),
            Stage::Put => ("transfer", "put", self.with_outcome(json!({"array_bytes": sent}))),
            Stage::Read => {
                ("transfer", "read", self.with_outcome(json!({"array_bytes": received})))
            }
        }
    }

    fn with_outcome(&self, mut args: Value) -> Value {
        if let Some(error) = self.part.error {
            args["error"] = error.into();
        }
        if self.part.answer.is_none() {
            args["unfinished"] = true.into();
        }
        args
    }
}

/// What a call's own span says of it.
fn figures(part: &Part<'_>, uid: u64) -> Value {
    let Times { sent, arrived, constructing, running, answered, received, .. } = part.times;
    let mut args = json!({"device": part.device.id(), "uid": uid});
    args["wait_us"] = microseconds(constructing - arrived).into();
    if part.is_measured {
        args["transfer_us"] = microseconds((arrived - sent) + (received - answered)).into();
        args["construct_us"] = microseconds(running - constructing).into();
    } else {
        args["estimated"] = true.into();
    }
    args
}

fn microseconds(nanos: u64) -> f64 {
    (nanos - nanos % STEP_NANOS) as f64 / 1000.0
}
