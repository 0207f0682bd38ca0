//! Sharing a worker between instances that each have many short jobs.

use crate::runtime::Ticker;

/// Makes a run of short jobs yield once for each tick, as one long call does.
#[derive(Default)]
pub(crate) struct TimeSlice {
    began_at_tick: Option<u64>,
}

impl TimeSlice {
    /// To be awaited between two jobs. It always yields the first time, which frees a thread that
    /// started the task only for its own call.
    pub(crate) async fn yield_if_over(&mut self, ticker: &Ticker) {
        if self.began_at_tick != Some(ticker.now()) {
            tokio::task::yield_now().await;
            self.began_at_tick = Some(ticker.now());
        }
    }
}
