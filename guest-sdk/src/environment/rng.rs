//! PCG64, seeded as NumPy's `SeedSequence` seeds it.

use std::array;
use std::hash::{BuildHasher, RandomState};

use serde::{Deserialize, Serialize};

const MULTIPLIER: u128 = 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;

/// One environment's random numbers.
///
/// It is the generator that Gymnasium gives an environment, `numpy.random.default_rng(seed)`, so a
/// port that draws from [`uniform`](Self::uniform) has the same episodes as its original.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rng {
    state: u128,
    increment: u128,
}

#[expect(clippy::cast_possible_truncation, reason = "wide numbers are taken apart")]
impl Rng {
    /// The generator for this seed.
    pub fn new(seed: u64) -> Self {
        let mut hash = hasher(0x43b0_d7e5, 0x931e_8875);
        let mut pool = [seed as u32, (seed >> 32) as u32, 0, 0].map(&mut hash);
        for source in 0..4 {
            for target in (0..4).filter(|&target| target != source) {
                let own = pool[target].wrapping_mul(0xca01_f9dd);
                let mixed = own.wrapping_sub(hash(pool[source]).wrapping_mul(0x4973_f715));
                pool[target] = mixed ^ (mixed >> 16);
            }
        }
        let mut hash = hasher(0x8b51_f9dd, 0x58f3_8ded);
        let [start, stream] = array::from_fn(|_| {
            let [a, b, c, d] = pool.map(&mut hash).map(u128::from);
            b << 96 | a << 64 | d << 32 | c
        });
        let increment = stream << 1 | 1;
        let mut rng = Self { state: increment.wrapping_add(start), increment };
        rng.next_u64();
        rng
    }

    pub(super) fn unseeded() -> Self {
        Self::new(RandomState::new().hash_one(()))
    }

    /// 64 random bits.
    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        self.state = multiply(self.state, MULTIPLIER).wrapping_add(self.increment);
        let (high, low) = ((self.state >> 64) as u64, self.state as u64);
        (high ^ low).rotate_right((high >> 58) as u32)
    }

    /// A number from `low` up to `high`, as NumPy's `uniform` gives it.
    #[inline]
    pub fn uniform(&mut self, low: f64, high: f64) -> f64 {
        let fraction = (self.next_u64() >> 11).cast_signed() as f64 / (1_u64 << 53) as f64;
        low + (high - low) * fraction
    }

    /// An integer from 0 up to, but without, `bound`. It is not the one that NumPy would give.
    ///
    /// # Panics
    ///
    /// If `bound` is 0.
    #[inline]
    pub fn below(&mut self, bound: u32) -> u32 {
        (self.next_u64() % u64::from(bound)) as u32
    }
}

/// As `wrapping_mul`, which WebAssembly leaves to a slow routine.
#[inline]
#[expect(clippy::cast_possible_truncation, reason = "wide numbers are taken apart")]
fn multiply(a: u128, b: u128) -> u128 {
    if cfg!(not(target_arch = "wasm32")) {
        return a.wrapping_mul(b);
    }
    let [[a_high, a_low], [b_high, b_low]] = [a, b].map(|it| [(it >> 64) as u64, it as u64]);
    let halves = |it: u64| [it >> 32, it & 0xffff_ffff];
    let ([a1, a0], [b1, b0]) = (halves(a_low), halves(b_low));
    let [first_carry, first] = halves(a1 * b0 + ((a0 * b0) >> 32));
    let carry = a1 * b1 + first_carry + ((a0 * b1 + first) >> 32);
    let crossed = a_high.wrapping_mul(b_low).wrapping_add(a_low.wrapping_mul(b_high));
    u128::from(carry.wrapping_add(crossed)) << 64 | u128::from(a_low.wrapping_mul(b_low))
}

/// A hash whose key moves on with each word.
fn hasher(mut key: u32, multiplier: u32) -> impl FnMut(u32) -> u32 {
    move |word| {
        let keyed = word ^ key;
        key = key.wrapping_mul(multiplier);
        let hashed = keyed.wrapping_mul(key);
        hashed ^ (hashed >> 16)
    }
}
