//! Objects, and what they are made from.
//!
//! A [`Component`] exports a [`Class`], which creates an [`Object`], whose methods are [`Callable`]s.
//! All handles to one object share its `state`, which orders its calls and removes it. The
//! `registry` knows which devices each object has reached.

mod bundled;
mod callable;
mod class;
mod component;
mod fork;
mod functions;
mod items;
mod loading;
mod older_hosts;
mod options;
mod registry;
pub(crate) mod snapshot;
mod state;

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

pub use self::callable::Callable;
pub use self::class::Class;
pub use self::component::Component;
pub use self::items::Items;
pub(crate) use self::items::{STREAM_CLOSE, STREAM_NEXT_SUFFIX};
pub(crate) use self::loading::ComponentCache;
pub use self::options::Options;
pub(crate) use self::registry::Registry;
pub use self::snapshot::Snapshot;
pub(crate) use self::state::ObjectState;
use crate::call::Callee;
use crate::cluster::CallDevices;
use crate::process::block_on;
use crate::{Call, Cluster, Placement, Result};

/// A class and its constructor's arguments, with an instance on each device that a call has reached.
///
/// Clones, views from [`on`](Self::on), [methods](Self::method) and pending calls all keep the
/// object alive. When the last goes, it is removed from its devices without waiting.
#[derive(Clone)]
pub struct Object {
    class: Class,
    pub(crate) state: Arc<ObjectState>,
    pub(crate) devices: Option<Result<CallDevices>>,
}

impl Object {
    pub(crate) fn new(class: Class, state: Arc<ObjectState>) -> Self {
        Self { class, state, devices: None }
    }

    /// A number that no other object of this process has had or will have. It fits 63 bits.
    pub fn uid(&self) -> u64 {
        self.state.uid.0
    }

    /// Its class.
    pub fn class(&self) -> &Class {
        &self.class
    }

    /// A view of the same object, whose calls run on `devices`. If they are wrong, its calls say so.
    ///
    /// The first `on`, or else the first call, also fixes the index, the count and the
    /// [`per_device`](crate::per_device) values that the constructor sees on those devices.
    #[must_use]
    pub fn on(&self, devices: impl Into<Placement>) -> Self {
        let devices = Some(self.state.place(devices.into()));
        Self { class: self.class.clone(), state: self.state.clone(), devices }
    }

    /// Prepares a call of a method. See [`Value`](crate::Value) for how to write `arguments`, and for
    /// what `T` can be.
    ///
    /// It runs on the devices of this view, or else on those of its array arguments.
    pub fn call<T>(&self, method: &str, arguments: impl Serialize) -> Call<T> {
        Call::new(self.class.method(method).and_then(|signature| {
            let callee = Callee {
                object: &self.state,
                signature,
                on: self.devices.as_ref(),
                specialization: None,
            };
            callee.prepare(&arguments)
        }))
    }

    /// One of its methods, bound to this view, to [specialize](Callable::specialize) or pass around.
    pub fn method(&self, name: &str) -> Result<Callable> {
        let (component, signature) =
            (self.class.component.clone(), self.class.method(name)?.clone());
        Ok(Callable::new(component, self.state.clone(), signature, self.devices.clone()))
    }

    /// Removes the object from its devices, for all of its handles, and waits. Calls already
    /// submitted finish first; then each sound instance runs its destructor.
    ///
    /// It can be repeated. Only the first `close` reports a destructor's failure.
    pub fn close(&self) -> Result<()> {
        block_on(self.close_here())
    }

    /// As [`close`](Self::close).
    pub async fn close_async(&self) -> Result<()> {
        self.state.close(false).await
    }

    /// As [`close_async`](Self::close_async), for a caller that will block for it: a destructor may
    /// start on the thread that polls this.
    #[doc(hidden)]
    pub async fn close_here(&self) -> Result<()> {
        self.state.close(true).await
    }

    /// The cluster that it lives in.
    #[doc(hidden)]
    pub fn cluster(&self) -> Cluster {
        Cluster(self.state.cluster().clone())
    }

    /// Whether it or its cluster is closed, so that no call on it can work again.
    #[doc(hidden)]
    pub fn is_closed(&self) -> bool {
        self.state.is_closed()
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let class = &self.class.signature().name;
        f.debug_struct("Object")
            .field("class", class)
            .field("uid", &self.uid())
            .finish_non_exhaustive()
    }
}
