//! When each device waited, constructed and ran, on the controller's clock.

use alongside_arrays::Device;
use alongside_protocol::{Clock, DeviceTiming, Timing, Uid};
use rustc_hash::FxHashMap;

use super::exchange::{Answer, Exchange, Subject};
use super::offsets::{Offset, RoundTrip};
use super::recorder::Recording;

/// One device's part of an exchange.
pub(super) struct Part<'a> {
    pub(super) exchange: &'a Exchange,
    pub(super) device: Device,
    /// There if it came before the trace ended.
    pub(super) answer: Option<&'a Answer>,
    pub(super) error: Option<&'a str>,
    pub(super) times: Times,
    /// Whether the host gave the times. Otherwise they are inferred from the controller's own.
    pub(super) is_measured: bool,
}

/// Never decreasing, in this order. A stage that did not happen takes no time.
#[derive(Clone, Copy)]
pub(super) struct Times {
    pub(super) sent: u64,
    pub(super) arrived: u64,
    pub(super) constructing: u64,
    pub(super) running: u64,
    pub(super) ended: u64,
    /// When the last of the host's devices had ended.
    pub(super) answered: u64,
    pub(super) received: u64,
}

/// All parts of a recording, in its order.
pub(super) fn of(recording: &Recording) -> Vec<Part<'_>> {
    let offsets = offsets(recording);
    let mut latest_ends = FxHashMap::<(Uid, Device), u64>::default();
    let mut parts = Vec::new();
    for exchange in &recording.exchanges {
        let answer = exchange.answer.get().filter(|answer| answer.received <= recording.stopped);
        let received = answer.map_or(recording.stopped, |answer| answer.received);
        let (sent, received) = (exchange.sent, received.max(exchange.sent));
        let timing = answer.and_then(|answer| answer.timing.as_deref());
        for (position, &device) in exchange.devices.iter().enumerate() {
            let mut not_a_call = 0;
            let latest_end = match exchange.subject {
                Subject::Call { uid, .. } => latest_ends.entry((uid, device)).or_default(),
                _ => &mut not_a_call,
            };
            let times = match timing {
                Some(timing) => {
                    let offset = offsets.get(&timing.clock);
                    let convert = |time| offset.map_or(time, |offset| offset.convert(time));
                    Times::measured(sent, timing, timing.devices[position], received, convert)
                }
                None => Times::inferred(sent, *latest_end, received),
            };
            *latest_end = times.ended.max(*latest_end);
            let error = answer.and_then(|answer| answer.error(position));
            let is_measured = timing.is_some();
            parts.push(Part { exchange, device, answer, error, times, is_measured });
        }
    }
    parts
}

/// The offset of each clock but the controller's own, by its id.
fn offsets(recording: &Recording) -> FxHashMap<u64, Offset> {
    let mut trips = FxHashMap::<u64, Vec<RoundTrip>>::default();
    for exchange in &recording.exchanges {
        if let Some(Answer { received, timing: Some(timing), .. }) = exchange.answer.get()
            && timing.clock != Clock::get().id
        {
            let Timing { clock, arrived, answered, .. } = **timing;
            let trip = RoundTrip { sent: exchange.sent, arrived, answered, received: *received };
            trips.entry(clock).or_default().push(trip);
        }
    }
    trips.into_iter().map(|(clock, trips)| (clock, Offset::estimate(&trips))).collect()
}

impl Times {
    /// Whatever a host says, its times end up in order, and between the controller's two.
    fn measured(
        sent: u64,
        timing: &Timing,
        DeviceTiming { constructing, running, ended }: DeviceTiming,
        received: u64,
        convert: impl Fn(u64) -> u64,
    ) -> Self {
        let running = running.unwrap_or(ended);
        let constructing = constructing.unwrap_or(running);
        let mut earliest = sent;
        let [arrived, constructing, running, ended, answered] =
            [timing.arrived, constructing, running, ended, timing.answered].map(|time| {
                earliest = convert(time).min(received).max(earliest);
                earliest
            });
        Self { sent, arrived, constructing, running, ended, answered, received }
    }

    /// An object runs one call at a time, so a call waited at least until the one before it ended.
    fn inferred(sent: u64, previous_end: u64, received: u64) -> Self {
        let running = previous_end.min(received).max(sent);
        let (arrived, constructing, ended, answered) = (sent, running, received, received);
        Self { sent, arrived, constructing, running, ended, answered, received }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_times_from_a_host_end_up_in_order_and_within_the_exchange() {
        const WILD: [u64; 5] = [0, 1500, 1 << 63, u64::MAX - 1, u64::MAX];
        for case in 0..WILD.len().pow(5) {
            let [arrived, constructing, running, ended, answered] =
                [0, 1, 2, 3, 4].map(|digit| WILD[case / WILD.len().pow(digit) % WILD.len()]);
            let timing = Timing { arrived, answered, ..Timing::default() };
            let (constructing, running) = (Some(constructing), Some(running));
            let offset = Offset::estimate(&[
                RoundTrip { sent: 1000, arrived, answered, received: 2000 },
                RoundTrip { sent: 0, arrived: u64::MAX, answered: 0, received: 10 },
            ]);
            let own = DeviceTiming { constructing, running, ended };
            let Times { sent, arrived, constructing, running, ended, answered, received } =
                Times::measured(1000, &timing, own, 2000, |time| offset.convert(time));
            assert!([sent, arrived, constructing, running, ended, answered, received].is_sorted());
        }
    }
}
