//! A function, or a method bound to its object.

use std::fmt;
use std::sync::Arc;

use alongside_protocol::Signature;
use serde::Serialize;

use super::ObjectState;
use crate::call::Callee;
use crate::cluster::CallDevices;
use crate::{Call, Component, Placement, Result, Specialization, Value};

/// A function from [`Component::function`], or a method from [`Object::method`](crate::Object::method).
#[derive(Clone)]
pub struct Callable {
    /// Keeps the instances that the component's functions share.
    _component: Component,
    object: Arc<ObjectState>,
    signature: Arc<Signature>,
    devices: Option<Result<CallDevices>>,
    specialization: Specialization,
}

impl Callable {
    pub(crate) fn new(
        _component: Component,
        object: Arc<ObjectState>,
        signature: Arc<Signature>,
        devices: Option<Result<CallDevices>>,
    ) -> Self {
        Self { _component, object, signature, devices, specialization: Specialization::new() }
    }

    /// Its name, parameters, result and docs.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// The same callable, run on `devices`. If they are wrong, its calls say so.
    #[must_use]
    pub fn on(&self, devices: impl Into<Placement>) -> Self {
        let placed =
            self.specialization.check_unplaced().and_then(|()| self.object.place(devices.into()));
        Self { devices: Some(placed), ..self.clone() }
    }

    /// A new callable on the same object, with more that is fixed about its calls. This one stays as
    /// it was. Setting a field that an earlier `specialize` set is an error.
    pub fn specialize(&self, specialization: Specialization) -> Result<Self> {
        let mut specialized = self.clone();
        let placed = specialization.placement().cloned();
        let hosts = &self.object.cluster().hosts;
        let blame = |error: crate::Error| error.calling(&self.signature);
        specialized.specialization =
            self.specialization.clone().and(specialization).map_err(blame)?;
        if let Some(devices) = placed {
            specialized.devices = Some(Ok(devices.named(hosts).map_err(blame)?));
        }
        Ok(specialized)
    }

    /// Prepares a call. See [`Value`](crate::Value) for how to write `arguments`, and for what `T`
    /// can be.
    pub fn call<T>(&self, arguments: impl Serialize) -> Call<T> {
        Call::new(self.callee().prepare(&arguments))
    }

    /// As [`call`](Self::call), without the copy that serde makes.
    #[doc(hidden)]
    pub fn call_value(&self, arguments: Value) -> Call<Value> {
        Call::new(self.callee().prepare_value(arguments))
    }

    /// What a timeline calls its calls.
    #[doc(hidden)]
    pub fn label(&self) -> String {
        crate::trace::call_name(&self.signature, self.object.constructor.as_deref())
    }

    /// The same callable, under another name in a timeline.
    #[doc(hidden)]
    #[must_use]
    pub fn labelled(&self, label: String) -> Self {
        let mut signature = Signature::clone(&self.signature);
        *signature.label = label.into();
        Self { signature: signature.into(), ..self.clone() }
    }

    /// What the cluster's hosts allow.
    #[doc(hidden)]
    pub fn limits(&self) -> &alongside_protocol::Limits {
        &self.object.cluster().hosts.limits
    }

    fn callee(&self) -> Callee<'_> {
        let Self { object, signature, devices, specialization, .. } = self;
        Callee { object, signature, on: devices.as_ref(), specialization: Some(specialization) }
    }
}

impl fmt::Debug for Callable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Callable({})", self.signature)
    }
}
