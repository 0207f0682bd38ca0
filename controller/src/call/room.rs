//! Bounding what an object has outstanding.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Room is counted in units of 64 KiB of arguments, and each call takes at least one.
const UNIT_BYTES: u64 = 64 << 10;
const UNITS: u32 = 4096;

pub(crate) struct Room(Arc<Semaphore>);

/// A call's share of the room, given back when dropped.
pub(super) type Share = Option<OwnedSemaphorePermit>;

impl Room {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Semaphore::new(UNITS as usize)))
    }

    /// Waits for room. A call larger than all the room waits until it is alone.
    pub(super) async fn take(&self, argument_bytes: u64) -> Share {
        let units =
            u32::try_from(argument_bytes.div_ceil(UNIT_BYTES)).unwrap_or(UNITS).clamp(1, UNITS);
        match self.0.clone().try_acquire_many_owned(units) {
            Ok(share) => Some(share),
            Err(_) => self.0.clone().acquire_many_owned(units).await.ok(),
        }
    }
}
