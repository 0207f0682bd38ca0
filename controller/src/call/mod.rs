//! A call, from its arguments to its result.
//!
//! `prepare` checks it and finds its devices, `limiter` holds it back if too many are outstanding,
//! `dispatch` sends it, `completion` takes the hosts' answers, and `merge` and `join` make one
//! result of them.

mod completion;
mod dispatch;
mod join;
mod limiter;
mod merge;
mod pending;
mod prepare;
mod specialization;

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;

use serde::de::DeserializeOwned;

pub(crate) use self::limiter::CallLimiter;
pub use self::pending::Pending;
pub(crate) use self::prepare::Callee;
use self::prepare::PreparedCall;
pub use self::specialization::Specialization;
use crate::Result;
use crate::process::block_on;

/// A call whose arguments have been checked and copied. Nothing is sent until you
/// [`wait`](Self::wait) for it, `.await` it or [`submit`](Self::submit) it.
///
/// The result `T` is a list with a value for each device, in their order, or a bare value if a
/// single device was named. Tensors are the exception: all devices' make one [`Array`](crate::Array).
/// A record or tuple with a tensor in it follows these rules field by field. Where the guest returns
/// a `result`, `T` is made from its `ok`, and its `err` fails the call.
#[must_use = "a call is not sent until it is waited for, awaited or submitted"]
pub struct Call<T> {
    prepared: Result<PreparedCall>,
    result: PhantomData<fn() -> T>,
}

impl<T> Call<T> {
    pub(crate) fn new(prepared: Result<PreparedCall>) -> Self {
        Self { prepared, result: PhantomData }
    }

    /// The same call, with its result left as a [`Value`](crate::Value). It fails at once if its
    /// checks did.
    #[doc(hidden)]
    pub fn untyped(self) -> Result<Call<crate::Value>> {
        Ok(Call::new(Ok(self.prepared?)))
    }

    /// Gives the call its place in the object's order, and returns without waiting for it.
    ///
    /// It blocks while the object has 4,096 calls, or 256 MiB of arguments, outstanding, or the
    /// cluster 16 times that.
    pub fn submit(self) -> Result<Pending<T>> {
        block_on(self.submit_async())
    }

    /// As [`submit`](Self::submit). Dropping the future while it waits for room sends nothing.
    pub async fn submit_async(self) -> Result<Pending<T>> {
        let (pending, _to_the_worker) = self.prepared?.dispatch().await?;
        Ok(pending)
    }

    /// As [`submit_async`](Self::submit_async), for a caller that will block for the result: a call
    /// to one idle embedded instance starts on the thread that polls this.
    #[doc(hidden)]
    pub async fn start(self) -> Result<Pending<T>> {
        let (pending, work) = self.prepared?.dispatch().await?;
        if let Some(work) = work {
            work.run_here();
        }
        Ok(pending)
    }
}

impl<T: DeserializeOwned> Call<T> {
    /// Makes the call and blocks until it has ended on all of its devices.
    ///
    /// This is the fastest way: a call to one idle embedded instance starts on this thread.
    pub fn wait(self) -> Result<T> {
        block_on(self.start())?.wait()
    }
}

impl<T: DeserializeOwned + 'static> IntoFuture for Call<T> {
    type Output = Result<T>;
    type IntoFuture = Pin<Box<dyn Future<Output = Result<T>> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async {
            let pending = self.submit_async().await?;
            pending.await
        })
    }
}

impl<T> fmt::Debug for Call<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Call")
            .field(&self.prepared.as_ref().map(|call| call.signature.path()))
            .finish()
    }
}
