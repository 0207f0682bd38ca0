//! Making an object of a snapshot. Which export does so is known only once the object is placed.

use std::sync::Arc;

use alongside_arrays::DeviceList;
use alongside_protocol::sync::Mutex;
use alongside_protocol::{Arguments, Signature, Value, printable};
use bytes::Bytes;

use super::{Snapshot, unsupported};
use crate::cluster::Hosts;
use crate::error::counted;
use crate::object::state::{Constructor, ObjectState};
use crate::value::Checked;
use crate::{Class, Error, Object, Result};

/// What a restored object has in place of a constructor's arguments.
pub(crate) struct Restoring {
    restore: usize,
    reshard: Option<usize>,
    saved_count: usize,
    unsent: Mutex<Unsent>,
}

/// The states, which may be large, until every device has been sent its own.
struct Unsent {
    states: Vec<Bytes>,
    devices_reached: usize,
}

impl Class {
    /// Makes a new object from a snapshot of a class with this name, whatever component that was
    /// in. As with [`create`](Self::create), no device is contacted, and the object has this
    /// class's options. `restart` is refused, as it would rewind to the snapshot in silence.
    ///
    /// The object's first `on`, or else its first call, names all of its devices. If they are as
    /// many as the snapshot's, each gets the state with its index. Otherwise each gets all states,
    /// through the class's hook; without one, its calls fail.
    pub fn restore(&self, snapshot: &Snapshot) -> Result<Object> {
        let class = self.signature();
        if snapshot.class != class.name {
            return Err(Error::invalid(format!(
                "the snapshot is of the class `{}`, not `{}`",
                printable(&snapshot.class, 200),
                class.name
            )));
        }
        let restore = class.snapshots.restore.as_ref().filter(|_| class.can_snapshot());
        let signature: Arc<Signature> = restore.ok_or_else(|| unsupported(self))?.clone();
        let loaded = self.component.loaded();
        loaded.cluster.hosts.check_open()?;
        let options = self.component.options.checked()?;
        if options.restart {
            return Err(Error::invalid(
                "a restored object cannot have the option `restart`, which would rewind a failed \
                 instance to the snapshot in silence",
            )
            .help("after a failure, restore the object again"));
        }
        let restoring = Restoring {
            restore: signature.index,
            reshard: class.snapshots.reshard.as_ref().map(|hook| hook.index),
            saved_count: snapshot.states.len(),
            unsent: Mutex::new(Unsent { states: snapshot.states.clone(), devices_reached: 0 }),
        };
        let constructor =
            Constructor { signature, arguments: Checked::default(), restoring: Some(restoring) };
        Ok(Object::new(self.clone(), ObjectState::new(loaded, Some(constructor), options)))
    }
}

impl Restoring {
    /// A fork that `gets_instances` has no use for the states.
    pub(crate) fn for_fork(&self, gets_instances: bool) -> Self {
        let states = if gets_instances { Vec::new() } else { self.unsent.lock().states.clone() };
        Self { unsent: Mutex::new(Unsent { states, devices_reached: 0 }), ..*self }
    }

    /// Fails unless the object, first placed on `home`, has a state for each of `devices`.
    pub(crate) fn check(&self, home: &DeviceList, devices: &DeviceList) -> Result<()> {
        if home.len() != self.saved_count && self.reshard.is_none() {
            let [saved, placed] =
                [self.saved_count, home.len()].map(|count| counted(count, "device"));
            return Err(Error::invalid(format!(
                "the snapshot was taken on {saved}, but the object was placed on {placed}, {home}"
            ))
            .help(format!(
                "restore it again on {saved}, or give the class a hook that shares out the states: \
                 `Reshard` in Rust, `__reshard__` in Python, or the export `alongside-reshard`"
            )));
        }
        match devices.iter().find(|device| home.position(**device).is_none()) {
            None => Ok(()),
            Some(outsider) => Err(Error::invalid(format!(
                "the snapshot has no state for device {outsider}: it was restored on {home}"
            ))
            .help("a restored object's first `.on(...)` must name all of its devices")),
        }
    }

    /// The export that makes an instance, and its arguments, for a call that is the first to reach
    /// `reached` of the devices in the object's `home`.
    pub(crate) fn constructor(
        &self,
        home: &DeviceList,
        hosts: &Hosts,
        reached: usize,
    ) -> (usize, Arc<Arguments>) {
        let mut unsent = self.unsent.lock();
        let states = unsent.states.iter().cloned().map(Value::Packed).collect();
        unsent.devices_reached += reached;
        if unsent.devices_reached == hosts.addressable(home).len() {
            unsent.states = Vec::new();
        }
        let (export, value) = match self.reshard.filter(|_| home.len() != self.saved_count) {
            Some(hook) => (hook, Value::Items(states)),
            None => (self.restore, Value::PerDevice(states)),
        };
        (export, Arc::new(Arguments { values: vec![value], operands: Vec::new() }))
    }
}
