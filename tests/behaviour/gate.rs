//! Holding calls back for as long as a test likes, without a clock.

use alongside::{Array, Object, Pending};
use testkit::Rig;

use crate::samples::{FOREVER, NOWHERE, probe, promising, ramp};

/// A call on all devices that promises an array and never makes it. Dropping the gate cancels it.
pub(crate) struct Gate(Pending<Array>);

impl Gate {
    pub(crate) fn new(rig: &Rig) -> Self {
        let x = rig.put(ramp(&[rig.devices().len()]), rig.devices()).unwrap();
        let relay = promising(&probe(rig, "gate").method("relay").unwrap());
        Self(relay.call((x, FOREVER, NOWHERE)).submit().unwrap())
    }

    pub(crate) fn array(&self) -> &Array {
        &self.0.arrays().unwrap()[0]
    }

    /// Keeps a probe's later calls waiting until the gate is dropped. The probe is not harmed.
    pub(crate) fn hold(&self, probe: &Object) {
        probe.call::<Array>("relay", (self.array(), 0, NOWHERE)).submit().unwrap();
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
