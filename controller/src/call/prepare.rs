//! Checking a call, and working out its devices and what it promises.

use std::sync::Arc;

use alongside_arrays::{DeviceList, Spec};
use alongside_protocol::Signature;
use serde::Serialize;

use crate::cluster::CallDevices;
use crate::error::counted;
use crate::object::ObjectState;
use crate::value::{Checked, Value, check_arguments, check_value};
use crate::{Error, Result, Specialization};

/// All that a handle says about a call, but for its arguments.
pub(crate) struct Callee<'a> {
    pub(crate) object: &'a Arc<ObjectState>,
    pub(crate) signature: &'a Arc<Signature>,
    pub(crate) on: Option<&'a Result<CallDevices>>,
    pub(crate) specialization: Option<&'a Specialization>,
}

/// A call that is ready to be sent.
pub(crate) struct PreparedCall {
    pub(super) object: Arc<ObjectState>,
    pub(super) signature: Arc<Signature>,
    pub(super) arguments: Checked,
    pub(super) on: CallDevices,
    /// The devices that this process runs, if others of the job run the rest.
    pub(super) part: Option<DeviceList>,
    pub(super) promised: Option<Arc<[Spec]>>,
    /// The new object, if this is a fork.
    pub(super) fork: Option<Arc<ObjectState>>,
}

impl PreparedCall {
    /// Copies each instance for `child`, in place of calling anything.
    pub(crate) fn forking(self, child: &Arc<ObjectState>) -> Self {
        Self { fork: Some(child.clone()), ..self }
    }
}

impl Callee<'_> {
    pub(crate) fn prepare(&self, arguments: &impl Serialize) -> Result<PreparedCall> {
        let checked = check_arguments(self.object.cluster(), self.signature, arguments);
        checked
            .and_then(|checked| self.resolve(checked))
            .map_err(|error| error.calling(self.signature))
    }

    pub(crate) fn prepare_value(&self, arguments: Value) -> Result<PreparedCall> {
        let checked = check_value(self.object.cluster(), self.signature, arguments);
        checked
            .and_then(|checked| self.resolve(checked))
            .map_err(|error| error.calling(self.signature))
    }

    fn resolve(&self, arguments: Checked) -> Result<PreparedCall> {
        let on = match (self.on, arguments.shardings().next()) {
            (Some(named), _) => named.clone()?,
            (None, Some(first)) => CallDevices { devices: first.devices().clone(), bare: false },
            (None, None) => {
                let error = Error::invalid("the call has no devices to run on");
                return Err(
                    error.help("name them with `.on(...)` or `specialize`, or pass an array")
                );
            }
        };
        arguments.check_devices(self.signature, &on.devices, "the call runs on")?;
        if let Some(expected) = self.specialization.and_then(|fixed| fixed.in_specs.as_deref()) {
            let views = if arguments.is_per_device() { on.devices.len() } else { 1 };
            for index in 0..views {
                self.check_specs(expected, &arguments.specs(&on, index)?)?;
            }
        }
        let promised = match self.specialization.and_then(|fixed| fixed.out_specs_fn.as_deref()) {
            Some(out_specs) => {
                let given: Vec<_> =
                    arguments.specs(&on, 0)?.into_iter().map(|(_, spec)| spec).collect();
                Some(
                    out_specs(&given)?
                        .into_iter()
                        .map(|spec| promise(spec, &on))
                        .collect::<Result<_>>()?,
                )
            }
            None => None,
        };
        Ok(PreparedCall {
            object: self.object.clone(),
            signature: self.signature.clone(),
            arguments,
            part: self.object.cluster().hosts.part_of(&on.devices)?,
            on,
            promised,
            fork: None,
        })
    }

    fn check_specs(&self, expected: &[Spec], given: &[(usize, Spec)]) -> Result<()> {
        if expected.len() != given.len() {
            let (specs, tensors) =
                (counted(expected.len(), "spec"), counted(given.len(), "tensor"));
            return Err(Error::invalid(format!(
                "`in_specs` has {specs}, but the arguments hold {tensors}"
            )));
        }
        for (expected, (param, given)) in expected.iter().zip(given) {
            let name = &self.signature.params[*param].name;
            if (expected.dtype(), expected.shape()) != (given.dtype(), given.shape()) {
                return Err(Error::invalid(format!(
                    "`{name}`: `in_specs` expects {expected}, but got {given}"
                )));
            }
            if let Some(wanted) = expected.sharding()
                && !given
                    .sharding()
                    .is_some_and(|sharding| sharding.is_equivalent(wanted, given.shape()))
            {
                let got = given.sharding().map_or_else(
                    || "a value for each device".into(),
                    |sharding| format!("{sharding:?}"),
                );
                let error = Error::invalid(format!(
                    "`{name}`: `in_specs` expects the sharding {wanted:?}, but got {got}"
                ));
                return Err(error.help("reshard the array with `put`"));
            }
        }
        Ok(())
    }
}

/// A spec from `out_specs_fn`, with a sharding on the call's devices.
fn promise(spec: Spec, on: &CallDevices) -> Result<Spec> {
    match spec.sharding() {
        Some(sharding) if sharding.devices().same_set(&on.devices) => Ok(spec),
        Some(sharding) => Err(Error::invalid(format!(
            "`out_specs_fn` puts {spec} on devices {}, but the call runs on {}",
            sharding.devices(),
            on.devices
        ))),
        None => spec
            .with_sharding(on.joined())
            .map_err(|error| Error::from(error).prefixed("`out_specs_fn`")),
    }
}
