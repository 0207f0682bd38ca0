//! Forking an object, which is sent to its devices as a call is.

use std::sync::Arc;

use alongside_protocol::{Role, Signature};

use crate::call::Callee;
use crate::cluster::CallDevices;
use crate::process::block_on;
use crate::{Call, Object, Result, Value};

impl Object {
    /// A new object, placed as this one is, with an exact copy of each of its instances.
    ///
    /// It takes one place in this object's order, and waits. It covers all of the object's devices,
    /// whatever this view names; one that has no instance yet constructs one first. The two objects
    /// are then independent. The new one has the same options, and counts towards the limits.
    ///
    /// It fails whole if any instance holds something that cannot be copied, such as an open file.
    /// This object is unharmed by that.
    pub fn fork(&self) -> Result<Self> {
        block_on(self.fork_here())
    }

    /// As [`fork`](Self::fork).
    pub async fn fork_async(&self) -> Result<Self> {
        self.fork_as(false).await
    }

    /// As [`fork_async`](Self::fork_async), for a caller that blocks anyway, and so may do the copying
    /// on its own thread.
    #[doc(hidden)]
    pub async fn fork_here(&self) -> Result<Self> {
        self.fork_as(true).await
    }

    async fn fork_as(&self, blocking: bool) -> Result<Self> {
        let mut signature = Signature::new(0, "fork", Role::Method);
        signature.class = Some(self.class.signature().name.clone());
        let signature = Arc::new(signature);
        let (state, devices) = self.state.for_fork().map_err(|error| error.calling(&signature))?;
        if let Some(devices) = devices {
            let on = Ok(CallDevices { devices, bare: false });
            let callee = Callee {
                object: &self.state,
                signature: &signature,
                on: Some(&on),
                specialization: None,
            };
            let call = Call::<Value>::new(callee.prepare(&()).map(|call| call.forking(&state)));
            if blocking {
                call.start().await?.await?
            } else {
                call.await?
            };
        }
        Ok(Self { class: self.class.clone(), state, devices: self.devices.clone() })
    }
}
