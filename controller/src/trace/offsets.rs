//! Turning a host's times into the controller's.
//!
//! The *offset* is the controller's time less the host's. A request arrives after it was sent, which
//! gives a lower bound on the offset. An answer is received after it was made, which gives an upper
//! bound. The estimate lies midway between the tightest of each. Two machines' clocks also drift
//! apart, so a bound counts for less as it gets further away in time.
//!
//! All arithmetic is in `i128`, which no sum or difference of a few `u64`s can overflow.

/// Two clocks are taken to differ in rate by at most one part in this many, which is 200 ppm.
const DRIFT: i128 = 5000;

/// The four times of a request and its answer.
#[derive(Clone, Copy)]
pub(super) struct RoundTrip {
    /// On the controller's clock.
    pub(super) sent: u64,
    pub(super) arrived: u64,
    pub(super) answered: u64,
    /// On the controller's clock.
    pub(super) received: u64,
}

/// The offset of one clock, over time.
pub(super) struct Offset {
    lower: LowerBounds,
    /// The upper bounds, as lower bounds on the negated offset.
    negated_upper: LowerBounds,
}

/// Pairs of a host's time and a bound, by time. Each bound is the tightest that any implies then.
struct LowerBounds(Vec<(i128, i128)>);

impl Offset {
    pub(super) fn estimate(trips: &[RoundTrip]) -> Self {
        let (mut lower, mut negated_upper) = (Vec::new(), Vec::new());
        for trip in trips {
            let [sent, arrived, answered, received] =
                [trip.sent, trip.arrived, trip.answered, trip.received].map(i128::from);
            lower.push((arrived, sent - arrived));
            negated_upper.push((answered, answered - received));
        }
        Self { lower: LowerBounds::new(lower), negated_upper: LowerBounds::new(negated_upper) }
    }

    /// The controller's time when the host's was `time`.
    pub(super) fn convert(&self, time: u64) -> u64 {
        let time = i128::from(time);
        let offset = (self.lower.at(time) - self.negated_upper.at(time)) / 2;
        u64::try_from((time + offset).max(0)).unwrap_or(u64::MAX)
    }
}

impl LowerBounds {
    fn new(mut bounds: Vec<(i128, i128)>) -> Self {
        bounds.sort_unstable();
        let pairs = (1..bounds.len()).map(|nth| (nth - 1, nth));
        let backwards = pairs.clone().rev().map(|(earlier, later)| (later, earlier));
        for (from, to) in pairs.chain(backwards) {
            bounds[to].1 = bounds[to].1.max(loosened(bounds[from], bounds[to].0));
        }
        Self(bounds)
    }

    fn at(&self, time: i128) -> i128 {
        let next = self.0.partition_point(|(when, _)| *when < time);
        let neighbours = self.0[next.saturating_sub(1)..].iter().take(2);
        neighbours.map(|bound| loosened(*bound, time)).max().unwrap_or(0)
    }
}

/// What a lower bound implies at another time. Rounding loosens it, or it would never loosen over
/// many short steps.
fn loosened((when, bound): (i128, i128), time: i128) -> i128 {
    bound - ((time - when).abs() + DRIFT - 1) / DRIFT
}

#[cfg(test)]
mod tests {
    use super::*;

    const MICROSECOND: u64 = 1000;
    const SECOND: u64 = 1_000_000_000;

    fn trip(host: impl Fn(u64) -> u64, sent: u64, there: u64, back: u64) -> RoundTrip {
        let arrived = host(sent + there);
        RoundTrip { sent, arrived, answered: arrived, received: sent + there + back }
    }

    #[test]
    fn one_quick_exchange_places_a_slow_and_one_sided_one() {
        for ahead in [0, 86_400 * SECOND, u64::MAX - 10 * SECOND] {
            let host = |time| time + ahead;
            let quick = trip(host, 0, 20 * MICROSECOND, 20 * MICROSECOND);
            let slow = trip(host, 50 * MICROSECOND, SECOND / 10, 20 * MICROSECOND);
            let arrived = Offset::estimate(&[slow, quick]).convert(slow.arrived);
            assert!(arrived.abs_diff(slow.sent + SECOND / 10) <= 20 * MICROSECOND);
        }
    }

    #[test]
    fn a_clock_that_drifts_is_followed_for_an_hour() {
        let host = |time| 7 * SECOND + time + time / 10_000;
        let each = |second| trip(host, second * SECOND, 30 * MICROSECOND, 50 * MICROSECOND);
        let offset = Offset::estimate(&(0..3600).map(each).collect::<Vec<_>>());
        for time in (1..3599).map(|second| second * SECOND + SECOND / 3) {
            assert!(offset.convert(host(time)).abs_diff(time) <= 100 * MICROSECOND);
        }
    }
}
