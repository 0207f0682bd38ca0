//! Bounding what an object, and a whole cluster, has outstanding.

use std::sync::Arc;

use alongside_transport::{MAX_CALL_BYTES, MAX_CALLS};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::object::ObjectState;

/// The limit is counted in units of 64 KiB of arguments, and each call takes at least one.
const UNIT_BYTES: u64 = MAX_CALL_BYTES / MAX_CALLS as u64;

pub(crate) struct CallLimiter {
    free: Semaphore,
    units: u32,
}

/// A call's share of its object's limit and its cluster's, given back when dropped. It keeps the
/// object alive.
pub(super) struct Permits {
    pub(super) object: Arc<ObjectState>,
    units: [usize; 2],
}

impl Permits {
    pub(super) async fn acquire(object: &Arc<ObjectState>, argument_bytes: u64) -> Self {
        let own = object.limiter.acquire(argument_bytes).await;
        let shared = object.cluster().limiter.acquire(argument_bytes).await;
        let keep = |permit: SemaphorePermit<'_>| {
            let units = permit.num_permits();
            permit.forget();
            units
        };
        Self { object: object.clone(), units: [own, shared].map(|permit| permit.map_or(0, keep)) }
    }
}

impl Drop for Permits {
    fn drop(&mut self) {
        let [own, shared] = self.units;
        self.object.limiter.free.add_permits(own);
        self.object.cluster().limiter.free.add_permits(shared);
    }
}

impl CallLimiter {
    pub(crate) fn for_object() -> Self {
        Self::new(4096)
    }

    pub(crate) fn for_cluster() -> Self {
        Self::new(MAX_CALLS)
    }

    fn new(units: u32) -> Self {
        Self { free: Semaphore::new(units as usize), units }
    }

    /// Waits for room. A call that is larger than the limit waits until it is alone.
    async fn acquire(&self, argument_bytes: u64) -> Option<SemaphorePermit<'_>> {
        let units = u32::try_from(argument_bytes.div_ceil(UNIT_BYTES))
            .unwrap_or(u32::MAX)
            .clamp(1, self.units);
        match self.free.try_acquire_many(units) {
            Ok(permit) => Some(permit),
            Err(_) => self.free.acquire_many(units).await.ok(),
        }
    }
}
