//! A call that has been submitted.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use alongside_protocol::{Notice, Signature};
use serde::de::DeserializeOwned;

use super::completion::SentCall;
use crate::process::{block_for, block_on};
use crate::value::convert;
use crate::{Array, DeviceList, Error, Result};

/// A call that has its place in its object's order. [`wait`](Self::wait) for it, or `.await` it.
///
/// It keeps its object alive until it ends. Dropping it does not cancel it.
pub struct Pending<T> {
    sent: Arc<SentCall>,
    promised: Option<Vec<Array>>,
    result: PhantomData<fn() -> T>,
}

impl<T> Pending<T> {
    pub(super) fn new(sent: Arc<SentCall>, promised: Option<Vec<Array>>) -> Self {
        Self { sent, promised, result: PhantomData }
    }

    /// The result's arrays, at once, in the order of their specs. The callable must have an
    /// [`out_specs_fn`](crate::Specialization::out_specs_fn).
    ///
    /// Another call can take them now: each device starts it when its own shards are ready, or fails
    /// it with this call's cause. Reading one waits for this call.
    pub fn arrays(&self) -> Result<&[Array]> {
        self.promised.as_deref().ok_or_else(|| {
            Error::invalid("the result's arrays are not known before the call ends")
                .help("specialize the callable with an `out_specs_fn`, or wait for the result")
                .calling(&self.sent.signature)
        })
    }

    /// Asks every device to stop the call, and returns at once.
    ///
    /// Where it is running, that poisons the instance. Where it is still waiting, it never starts.
    /// Where it has ended, nothing happens.
    pub fn cancel(&self) {
        let SentCall { cluster, on, id, .. } = &*self.sent;
        cluster.hosts.notify(&on.devices, |_| Notice::Cancel(*id));
    }

    /// The call's devices, those of other processes included.
    #[doc(hidden)]
    pub fn devices(&self) -> &DeviceList {
        &self.sent.on.devices
    }

    /// What was called.
    #[doc(hidden)]
    pub fn signature(&self) -> &Arc<Signature> {
        &self.sent.signature
    }

    /// Whether the call has ended on all of its devices.
    pub fn is_done(&self) -> bool {
        self.sent.has_ended()
    }

    /// Blocks until the call has ended, or for `patience`, and says whether it has.
    pub fn wait_for(&self, patience: Duration) -> bool {
        block_for(patience, self.sent.ended()).is_some()
    }

    /// Waits until the call has ended, and leaves its result to be taken.
    pub async fn done(&self) {
        self.sent.ended().await;
    }

    /// Blocks until the call has ended, and gives each device's own result or error, in their order.
    ///
    /// This works even where the results cannot form one: a tensor is an array on its device alone.
    pub fn per_device<U: DeserializeOwned>(&self) -> Vec<Result<U>> {
        let SentCall { cluster, signature, .. } = &*self.sent;
        if let Err(error) = cluster.hosts.check_process() {
            return self.sent.here().iter().map(|_| Err(error.clone())).collect();
        }
        block_on(self.sent.ended());
        let converted = |value| convert(value).map_err(|error| error.calling(signature));
        self.sent.per_device().into_iter().map(|result| result.and_then(converted)).collect()
    }
}

impl<T: DeserializeOwned> Pending<T> {
    /// Blocks until the call has ended on all of its devices, and gives its result.
    pub fn wait(self) -> Result<T> {
        block_on(self.take())
    }

    /// As [`wait`](Self::wait), but the result is cloned, so it can be asked for again. Its arrays
    /// then live at least as long as this does.
    #[doc(hidden)]
    pub fn result(&self) -> Result<T> {
        self.sent.cluster.hosts.check_process()?;
        block_on(self.sent.ended());
        convert(self.sent.peek()?).map_err(|error| error.calling(&self.sent.signature))
    }

    async fn take(self) -> Result<T> {
        self.sent.cluster.hosts.check_process()?;
        self.sent.ended().await;
        convert(self.sent.collect()?).map_err(|error| error.calling(&self.sent.signature))
    }
}

impl<T: DeserializeOwned + 'static> IntoFuture for Pending<T> {
    type Output = Result<T>;
    type IntoFuture = Pin<Box<dyn Future<Output = Result<T>> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.take())
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let call = self.sent.signature.path();
        f.debug_struct("Pending").field("call", &call).field("done", &self.is_done()).finish()
    }
}
