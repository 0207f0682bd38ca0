//! An epoch's order of records, which takes no memory however many there are.

use xxhash_rust::xxh3::xxh3_64_with_seed;

const ROUNDS: u64 = 8;

/// The record that comes at `turn`, of `count`. Over all turns, each record comes once.
///
/// A Feistel network permutes the numbers of some even width. Applying it until the number is in
/// range again permutes the range. Snapshots hold turns, so this order must never change.
pub fn record_at(turn: u32, count: u32, seed: u64, epoch: u32) -> u32 {
    assert!(turn < count, "turn {turn} of {count} records");
    // Very narrow halves would shuffle a small corpus badly.
    let half = (count.ilog2() / 2 + 1).max(4);
    let mask = (1 << half) - 1;
    let key = xxh3_64_with_seed(&epoch.to_le_bytes(), seed);
    let mut number = u64::from(turn);
    loop {
        for round in 0..ROUNDS {
            let (left, right) = (number >> half, number & mask);
            let noise = xxh3_64_with_seed(&((round << 32) | right).to_le_bytes(), key);
            number = (right << half) | (left ^ (noise & mask));
        }
        if number < u64::from(count) {
            return number as u32;
        }
    }
}
