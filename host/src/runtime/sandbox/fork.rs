//! Making a sandbox that is a copy of a live one.

use alongside_protocol::{Fault, Progress};

use super::spares::{Family, Idle};
use super::start::LOADING_TIMEOUT;
use super::state::refusal;
use super::{Sandbox, Settings};
use crate::runtime::capability::files;
use crate::runtime::{CancelToken, Runtime};

impl Sandbox {
    /// A copy of this sandbox, with these settings. Only a poisoning failure has harmed this one.
    pub(crate) async fn fork(
        &mut self,
        runtime: &Runtime,
        settings: &Settings<'_>,
        cancel: &CancelToken,
    ) -> Result<Self, Fault> {
        let (component, rank) = (settings.component, settings.rank);
        // To stop in the middle of an accessor would leave this sandbox unusable.
        let uninterrupted = CancelToken::default();
        let read = async |this: &mut Self| this.state(component).await;
        let state = self.enter(runtime, rank, None, &uninterrupted, read).await?;

        // Neither a memory nor a charge can shrink.
        let (memory_bytes, charged_bytes) = (state.memory_bytes, self.charged_bytes());
        let fits = |idle: &mut Idle| {
            idle.memory_bytes <= memory_bytes && idle.charged_bytes <= charged_bytes
        };
        let mut idle = None;
        if let Some(mut spare) = settings.family.and_then(Family::take) {
            idle = spare.sandbox.take_if(fits);
            spare.discard().await;
        }
        let mut child = Self::resume_or_allocate(idle, runtime, settings, cancel).await?;
        let copy = async |child: &mut Self| {
            child.copy(component, self, &state).await?;
            let [from, to] =
                [self, child].map(|sandbox| sandbox.store.data().capabilities.files.scratch());
            let copied = files::copy_scratch(from.zip(to)).await;
            Ok(copied.map_err(|error| refusal(&format!("its /tmp cannot be copied: {error}")))?)
        };
        let instantiate = async |child: &mut Self| child.instantiate(settings).await;
        let made = async {
            if child.instance.is_none() {
                let timeout = settings.options.timeout.map(|timeout| timeout.max(LOADING_TIMEOUT));
                child.enter(runtime, rank, timeout, cancel, instantiate).await?;
            }
            child.enter(runtime, rank, None, &uninterrupted, copy).await
        };
        match made.await {
            Ok(()) => Ok(child),
            Err(fault) => {
                child.discard().await;
                Err(Fault { poisoned: false, progress: Progress::Failed, ..fault })
            }
        }
    }
}
