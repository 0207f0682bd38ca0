//! How much a peer may send.

use alongside_protocol::Limits;

/// A controller has at most this many calls unanswered, over all of its objects.
pub const MAX_CALLS: u32 = 1 << 16;

/// Their arguments take at most this much, but for one call that is larger by itself.
pub const MAX_CALL_BYTES: u64 = 4 << 30;

/// How large a message may be. Each size is checked before anything is allocated for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// Its body alone.
    pub body_bytes: u64,
    /// Its body and its buffers.
    pub total_bytes: u64,
}

impl Bounds {
    /// What a peer may send before it is trusted.
    pub const UNTRUSTED: Self = Self { body_bytes: 4096, total_bytes: 4096 };

    /// Room for a [`Welcome`](alongside_protocol::Welcome) from a host with the most devices.
    pub const WELCOME: Self = Self { body_bytes: 1 << 20, total_bytes: 1 << 20 };

    /// Room for anything that a host with these limits could accept: a call's arguments and its
    /// constructor's, and their tensors.
    pub fn to_host(limits: &Limits) -> Self {
        const SIGNATURES_AND_SHARDINGS: u64 = 64 << 20;
        let body_bytes =
            limits.message_bytes.saturating_mul(2).saturating_add(SIGNATURES_AND_SHARDINGS);
        let bulk_bytes = limits.array_memory_bytes.max(limits.component_bytes);
        Self { body_bytes, total_bytes: body_bytes.saturating_add(bulk_bytes) }
    }

    /// How many items the lists in a message to a host with these limits may have together. A
    /// controller counts each value as 8 bytes of a message, so it refuses a call with more itself.
    pub fn items_to_host(limits: &Limits) -> u64 {
        Self::to_host(limits).body_bytes / 8
    }

    /// Room for a result from each of a host's devices.
    pub fn from_host(limits: &Limits, devices: usize) -> Self {
        let Self { body_bytes, total_bytes } = Self::to_host(limits);
        let times = |bytes: u64| bytes.saturating_mul(devices as u64);
        Self { body_bytes: times(body_bytes), total_bytes: times(total_bytes) }
    }

    /// Checks the lengths of a message's body and then its buffers.
    pub(crate) fn check(&self, lengths: &[u64]) -> Result<(), MessageTooLarge> {
        let total = lengths.iter().fold(0, |total: u64, length| total.saturating_add(*length));
        let body = lengths.first().copied().unwrap_or(0);
        for (size_bytes, limit_bytes) in [(body, self.body_bytes), (total, self.total_bytes)] {
            if size_bytes > limit_bytes {
                return Err(MessageTooLarge { size_bytes, limit_bytes });
            }
        }
        Ok(())
    }
}

/// A message that is over its [`Bounds`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a message of {size_bytes} bytes is over the limit of {limit_bytes}")]
pub struct MessageTooLarge {
    /// The size of its body, or of all of it.
    pub size_bytes: u64,
    /// The bound on that.
    pub limit_bytes: u64,
}
