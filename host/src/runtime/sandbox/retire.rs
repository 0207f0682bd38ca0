//! How a sandbox ends: kept as a spare, or dropped.

use super::spares::{Idle, Spare};
use super::{Sandbox, Settings};
use crate::runtime::{CancelToken, Runtime};

/// Unmapping more than this would hold up the device's other guests.
const DISCARD_ELSEWHERE_BYTES: u64 = 32 << 20;

impl Sandbox {
    /// Ends the instance without running any more of its code. What its family can use is kept.
    pub(crate) async fn retire(mut self, runtime: &Runtime, settings: &Settings<'_>) {
        let Some(family) = settings.family else { return self.discard().await };
        let (baseline, charged_bytes) = (self.baseline.take(), self.charged_bytes());
        let is_wanted = match &baseline {
            Some(baseline) => baseline.charged_bytes == charged_bytes,
            None => !settings.options.fresh && family.has_room(),
        };
        let mut memory_bytes = None;
        if is_wanted && self.is_reusable {
            let clear = async |this: &mut Self| this.clear(settings.component).await;
            let uninterrupted = CancelToken::default();
            memory_bytes =
                Box::pin(self.enter(runtime, settings.rank, None, &uninterrupted, clear))
                    .await
                    .ok();
        }
        let sandbox = if let Some(memory_bytes) = memory_bytes {
            self.store.data_mut().suspend().await;
            Some(Idle { sandbox: Box::new(self), memory_bytes, charged_bytes })
        } else {
            self.discard().await;
            None
        };
        if baseline.is_some() || sandbox.is_some() {
            for evicted in family.put(Spare { baseline, sandbox }) {
                evicted.discard().await;
            }
        }
    }

    /// As [`retire`](Self::retire), for an instance that has failed and must not be used again.
    pub(crate) async fn retire_unsound(mut self, runtime: &Runtime, settings: &Settings<'_>) {
        self.is_reusable = false;
        self.retire(runtime, settings).await;
    }

    pub(super) fn charged_bytes(&self) -> usize {
        self.store.data().limiter.kept_bytes()
    }

    pub(super) async fn discard(mut self) {
        let guest = self.store.data_mut();
        guest.capabilities.files.remove_scratch().await;
        if guest.limiter.budget.used() > DISCARD_ELSEWHERE_BYTES {
            _ = tokio::task::spawn_blocking(move || drop(self)).await;
        }
    }
}

impl Spare {
    pub(super) async fn discard(self) {
        if self.size_bytes() as u64 > DISCARD_ELSEWHERE_BYTES {
            _ = tokio::task::spawn_blocking(move || drop(self)).await;
        }
    }
}
