//! Noting when a call reaches each of its stages, if its controller asked for that.

use std::sync::Arc;

use alongside_arrays::Device;
use alongside_protocol::sync::Mutex;
use alongside_protocol::{Call, Clock, DeviceTiming, Reply, Response, Timing};
use rustc_hash::FxHashMap;

/// The default one is for a call that is not timed. It does nothing, and reads no clock.
#[derive(Default)]
pub(super) struct Stopwatch(Option<Arc<Mutex<FxHashMap<Device, DeviceTiming>>>>);

#[derive(Clone, Copy)]
pub(super) enum Stage {
    Constructing,
    Running,
    Ended,
}

impl Stopwatch {
    /// One for a call that has just arrived, and a reply that adds its times to the outcomes.
    pub(super) fn start(call: &Call, reply: Reply) -> (Self, Reply) {
        let arrived = Clock::now();
        let devices: Vec<_> = call.targets.iter().map(|target| target.device).collect();
        let noted = Arc::<Mutex<FxHashMap<_, _>>>::default();
        let stopwatch = Self(Some(noted.clone()));
        let reply = Reply::new(move |response| {
            let Response::Outcomes(outcomes) = response else { return reply.send(response) };
            let of = |device| noted.lock().get(device).copied().unwrap_or_default();
            let timing = timing(arrived, devices.iter().map(of).collect());
            reply.send(Response::Timed(outcomes, timing));
        });
        (stopwatch, reply)
    }

    /// The answer to a controller that asks only for the time.
    pub(super) fn read_clock() -> Response {
        Response::Timed(Vec::new(), timing(Clock::now(), Vec::new()))
    }

    #[inline]
    pub(super) fn note(&self, device: Device, stage: Stage) {
        if let Some(noted) = &self.0 {
            note(noted, device, stage);
        }
    }
}

#[cold]
fn note(noted: &Mutex<FxHashMap<Device, DeviceTiming>>, device: Device, stage: Stage) {
    let now = Clock::now();
    let mut noted = noted.lock();
    let times = noted.entry(device).or_default();
    match stage {
        Stage::Constructing => times.constructing = Some(now),
        Stage::Running => times.running = Some(now),
        Stage::Ended => times.ended = now,
    }
}

fn timing(arrived: u64, devices: Vec<DeviceTiming>) -> Arc<Timing> {
    Arc::new(Timing { clock: Clock::get().id, arrived, answered: Clock::now(), devices })
}
