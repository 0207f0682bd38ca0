//! Taking a snapshot, which is one call of the class's `alongside-save` on all of its devices.

use std::collections::BTreeSet;

use alongside_arrays::{Device, DeviceList};
use alongside_protocol::Signature;
use serde::{Deserialize, Deserializer, de};

use super::{Snapshot, unsupported};
use crate::call::Callee;
use crate::cluster::CallDevices;
use crate::{Call, Error, Object, Result, Value};

impl Object {
    /// Prepares a snapshot, which takes one place in the object's order as any call does. It holds
    /// every device's state, or fails whole.
    ///
    /// It covers the devices of this view, or else those that the object was first placed on, in
    /// their order. A device that has no instance yet constructs one. It is refused if that would
    /// leave out an instance, and for an object with the option `fresh`.
    pub fn snapshot(&self) -> Call<Snapshot> {
        let class = self.class().signature();
        let Some(signature) = class.snapshots.save.as_ref().filter(|_| class.can_snapshot()) else {
            return Call::new(Err(unsupported(self.class())));
        };
        let on = self.snapshot_devices().map(|devices| CallDevices { devices, bare: false });
        let callee = Callee { object: &self.state, signature, on: Some(&on), specialization: None };
        Call::new(callee.prepare(&()))
    }

    fn snapshot_devices(&self) -> Result<DeviceList> {
        if self.state.options.fresh {
            let message = "an object with the option `fresh` keeps no state to snapshot";
            return Err(Error::invalid(message));
        }
        match &self.devices {
            Some(view) => Ok(view.clone()?.devices),
            None => self.state.home.get().cloned().ok_or_else(|| {
                Error::invalid("the object has no devices to snapshot")
                    .help("name them with `.on(...)`")
            }),
        }
    }
}

/// Fails unless a `copy` on `devices` includes all of those that hold some of the object's state.
pub(crate) fn check_covered(
    holders: impl Iterator<Item = Device>,
    devices: &DeviceList,
    copy: &str,
) -> Result<()> {
    let missed: BTreeSet<_> =
        holders.filter(|device| devices.position(*device).is_none()).collect();
    let Ok(missed) = DeviceList::new(missed) else { return Ok(()) };
    let message =
        format!("a {copy} on {devices:?} would leave out the object's state on devices {missed:?}");
    Err(Error::invalid(message).help("take it on a view that names all of them, from `.on(...)`"))
}

/// The result of a snapshot's call, given the list of its devices' states.
pub(crate) fn labelled(save: &Signature, states: Value) -> Value {
    Value::Tuple(vec![Value::String(save.class.clone().unwrap_or_default()), states])
}

/// The snapshot that is the result of a call from [`Object::snapshot`].
pub fn from_result(result: Value) -> Result<Snapshot> {
    let state = |value: &Value| match value {
        Value::Bytes(state) => Some(state.clone()),
        _ => None,
    };
    if let Value::Tuple(parts) = result
        && let [Value::String(class), Value::List(states)] = &parts[..]
        && let Some(states) = states.iter().map(state).collect::<Option<Vec<_>>>()
        && !states.is_empty()
    {
        return Ok(Snapshot { class: class.clone(), states });
    }
    Err(Error::bad_result("the result is not a snapshot"))
}

/// One snapshot of the `parts` that a job's processes took of an object. For each of its devices in
/// order, `takers` has the index of the part with that device's state.
pub fn from_parts(parts: &[Snapshot], takers: &[usize]) -> Result<Snapshot> {
    let mut left: Vec<_> = parts.iter().map(|part| part.states.iter()).collect();
    let states = takers.iter().map(|taker| left.get_mut(*taker)?.next().cloned());
    match (parts, states.collect::<Option<Vec<_>>>()) {
        ([first, others @ ..], Some(states))
            if others.iter().all(|part| part.class == first.class)
                && left.iter().all(|states| states.len() == 0) =>
        {
            Ok(Snapshot { class: first.class.clone(), states })
        }
        _ => {
            let each =
                parts.iter().map(|part| format!("{} of `{}`", part.states.len(), part.class));
            Err(Error::invalid(format!(
                "the processes took snapshots of different objects: their states are {}",
                each.collect::<Vec<_>>().join(", ")
            ))
            .help("every process must ask for the same snapshots' results, in the same order"))
        }
    }
}

/// A snapshot can be a call's result. To store one, use [`Snapshot::to_bytes`].
impl<'de> Deserialize<'de> for Snapshot {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_result(Value::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
