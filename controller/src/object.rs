//! The user's handle to an object.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::call::Route;
use crate::placement::Named;
use crate::resident::Resident;
use crate::wait::block_on;
use crate::{Call, Callable, Class, Cluster, Placement, Result};

/// A class and its constructor's arguments, with an instance on each device that a call has reached.
///
/// Clones, views from [`on`](Self::on), [methods](Self::method) and pending calls all keep the
/// object alive. When the last goes, it is removed from its devices without waiting.
#[derive(Clone)]
pub struct Object {
    class: Class,
    pub(crate) resident: Arc<Resident>,
    pub(crate) devices: Option<Result<Named>>,
}

impl Object {
    pub(crate) fn new(class: Class, resident: Arc<Resident>) -> Self {
        Self { class, resident, devices: None }
    }

    /// A number that no other object of this process has had or will have. It fits 63 bits.
    pub fn uid(&self) -> u64 {
        self.resident.uid.0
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
        let devices = Some(self.resident.place(devices.into()));
        Self { class: self.class.clone(), resident: self.resident.clone(), devices }
    }

    /// Prepares a call of a method. See [`Value`](crate::Value) for how to write `arguments`, and for
    /// what `T` can be.
    ///
    /// It runs on the devices of this view, or else on those of its array arguments.
    pub fn call<T>(&self, method: &str, arguments: impl Serialize) -> Call<T> {
        Call::new(self.class.method(method).and_then(|signature| {
            let route = Route {
                resident: &self.resident,
                signature,
                on: self.devices.as_ref(),
                specialization: None,
            };
            route.prepare(&arguments)
        }))
    }

    /// One of its methods, bound to this view, to [specialize](Callable::specialize) or pass around.
    pub fn method(&self, name: &str) -> Result<Callable> {
        let (component, signature) =
            (self.class.component.clone(), self.class.method(name)?.clone());
        Ok(Callable::new(component, self.resident.clone(), signature, self.devices.clone()))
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
        self.resident.close(false).await
    }

    /// As [`close_async`](Self::close_async), for a caller that will block for it: a destructor may
    /// start on the thread that polls this.
    #[doc(hidden)]
    pub async fn close_here(&self) -> Result<()> {
        self.resident.close(true).await
    }

    /// The cluster that it lives in.
    #[doc(hidden)]
    pub fn cluster(&self) -> Cluster {
        Cluster(self.resident.cluster().clone())
    }

    /// Whether it or its cluster is closed, so that no call on it can work again.
    #[doc(hidden)]
    pub fn is_closed(&self) -> bool {
        self.resident.is_closed()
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
