//! Bounding what an object, and a whole cluster, has outstanding.

use std::sync::Arc;

use alongside_transport::{MAX_CALL_BYTES, MAX_CALLS};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The limit is counted in units of 64 KiB of arguments, and each call takes at least one.
const UNIT_BYTES: u64 = MAX_CALL_BYTES / MAX_CALLS as u64;

pub(crate) struct CallLimiter {
    free: Arc<Semaphore>,
    units: u32,
}

/// A call's share of its object's limit and its cluster's, given back when dropped.
pub(super) type Permits = [Option<OwnedSemaphorePermit>; 2];

impl CallLimiter {
    pub(crate) fn for_object() -> Self {
        Self::new(4096)
    }

    pub(crate) fn for_cluster() -> Self {
        Self::new(MAX_CALLS)
    }

    fn new(units: u32) -> Self {
        Self { free: Arc::new(Semaphore::new(units as usize)), units }
    }

    /// Waits for room. A call that is larger than the limit waits until it is alone.
    pub(super) async fn acquire(&self, argument_bytes: u64) -> Option<OwnedSemaphorePermit> {
        let units = u32::try_from(argument_bytes.div_ceil(UNIT_BYTES))
            .unwrap_or(u32::MAX)
            .clamp(1, self.units);
        match self.free.clone().try_acquire_many_owned(units) {
            Ok(permit) => Some(permit),
            Err(_) => self.free.clone().acquire_many_owned(units).await.ok(),
        }
    }
}
