//! Where each object lives.

use std::collections::BTreeMap;

use alongside_arrays::Device;
use alongside_protocol::sync::Mutex;
use alongside_protocol::{CallId, Uid};
use rustc_hash::FxHashMap;

/// The devices that calls on each object were sent to.
#[derive(Default)]
pub(crate) struct Registry(Mutex<FxHashMap<Uid, BTreeMap<Device, Known>>>);

#[derive(Clone, Copy)]
enum Known {
    /// One call was sent, with the object's blueprint.
    Introduced,
    /// That call was refused, and the blueprint may have gone with it.
    Refused,
    Present {
        reported: Option<CallId>,
    },
}

/// What was known of an object on a device before a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Presence {
    Absent,
    Present {
        /// The latest call that found the instance there poisoned.
        reported: Option<CallId>,
    },
}

impl Registry {
    /// Records that a call is about to be sent to `devices`, and says what was known of each.
    pub(crate) fn record<C: FromIterator<Presence>>(&self, uid: Uid, devices: &[Device]) -> C {
        let mut objects = self.0.lock();
        let recorded = objects.entry(uid).or_default();
        let record = |device: &Device| {
            let known = recorded.entry(*device).or_insert(Known::Refused);
            let (next, presence) = match *known {
                Known::Refused => (Known::Introduced, Presence::Absent),
                Known::Introduced => {
                    (Known::Present { reported: None }, Presence::Present { reported: None })
                }
                Known::Present { reported } => (*known, Presence::Present { reported }),
            };
            *known = next;
            presence
        };
        devices.iter().map(record).collect()
    }

    /// Records that a fork is about to make a new object's instances on `devices`.
    pub(crate) fn record_present(&self, uid: Uid, devices: &[Device]) {
        let present = devices.iter().map(|device| (*device, Known::Present { reported: None }));
        self.0.lock().insert(uid, present.collect());
    }

    /// Notes that `call` is about to tell its caller of a poisoned instance.
    pub(crate) fn report(&self, uid: Uid, device: Device, call: CallId) {
        self.change(uid, device, |known| match known {
            Known::Present { reported } => Known::Present { reported: Some(call).max(reported) },
            _ => Known::Present { reported: Some(call) },
        });
    }

    /// Notes that a call never started. If it was the only one, the next brings the blueprint again.
    pub(crate) fn refused(&self, uid: Uid, device: Device) {
        self.change(uid, device, |known| match known {
            Known::Introduced => Known::Refused,
            other => other,
        });
    }

    fn change(&self, uid: Uid, device: Device, change: impl FnOnce(Known) -> Known) {
        if let Some(known) =
            self.0.lock().get_mut(&uid).and_then(|devices| devices.get_mut(&device))
        {
            *known = change(*known);
        }
    }

    /// The devices that calls on an object have been sent to.
    pub(crate) fn devices(&self, uid: Uid) -> Vec<Device> {
        self.0.lock().get(&uid).map_or_else(Vec::new, |devices| devices.keys().copied().collect())
    }

    /// Forgets an object, and gives its devices in id order.
    pub(crate) fn take(&self, uid: Uid) -> Vec<Device> {
        self.0.lock().remove(&uid).map_or_else(Vec::new, |devices| devices.into_keys().collect())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.lock().len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRESENT: Presence = Presence::Present { reported: None };

    fn record(registry: &Registry, uid: u64, ids: &[u32]) -> Vec<Presence> {
        registry.record(Uid(uid), &ids.iter().copied().map(Device::new).collect::<Vec<_>>())
    }

    #[test]
    fn an_object_is_taken_from_exactly_its_recorded_devices_in_id_order() {
        let registry = Registry::default();
        assert_eq!(record(&registry, 1, &[7, 2]), [Presence::Absent; 2]);
        assert_eq!(record(&registry, 1, &[2, 5]), [PRESENT, Presence::Absent]);
        assert_eq!(record(&registry, 2, &[2]), [Presence::Absent]);
        assert_eq!(registry.take(Uid(1)), [2, 5, 7].map(Device::new));
        assert_eq!((registry.take(Uid(1)), registry.len()), (vec![], 1));
    }

    #[test]
    fn a_report_holds_for_its_device_alone_and_revives_no_object() {
        let registry = Registry::default();
        record(&registry, 1, &[0, 1]);
        for (uid, call) in [(1, 9), (1, 4), (2, 10)] {
            registry.report(Uid(uid), Device::new(1), CallId(call));
        }
        assert_eq!(
            record(&registry, 1, &[0, 1]),
            [PRESENT, Presence::Present { reported: Some(CallId(9)) }]
        );
        assert_eq!(registry.len(), 1);
    }
}
