//! Naming devices.

use alongside_arrays::{Device, DeviceList, Sharding};

use super::Hosts;
use crate::Result;

/// Where a call runs, or an array goes: one [`Device`], a list of them, or a [`Sharding`].
///
/// A call on one device gives a bare value, and a call on a list gives a list. An array put on a
/// list is split along its first axis, as `numpy.array_split` does.
#[derive(Clone, Debug)]
pub struct Placement(Result<Kind, alongside_arrays::Error>);

#[derive(Clone, Debug)]
enum Kind {
    One(Device),
    List(DeviceList),
    Sharding(Sharding),
}

/// Devices that a call was told to run on.
#[derive(Clone, Debug)]
pub(crate) struct CallDevices {
    pub(crate) devices: DeviceList,
    /// Whether a single device was named, and not a list.
    pub(crate) bare: bool,
}

impl Placement {
    pub(crate) fn named(self, hosts: &Hosts) -> Result<CallDevices> {
        let (devices, bare) = match self.0? {
            Kind::One(device) => (device.into(), true),
            Kind::List(devices) => (devices, false),
            Kind::Sharding(sharding) => (sharding.devices().clone(), false),
        };
        hosts.check_devices(&devices)?;
        Ok(CallDevices { devices, bare })
    }

    pub(crate) fn sharding(self, hosts: &Hosts) -> Result<Sharding> {
        let sharding = match self.0? {
            Kind::One(device) => Sharding::single(device),
            Kind::List(devices) => Sharding::split(devices),
            Kind::Sharding(sharding) => sharding,
        };
        hosts.check_devices(sharding.devices())?;
        Ok(sharding)
    }
}

impl CallDevices {
    /// The sharding of results that say nothing of their own: joined along the first axis.
    pub(crate) fn joined(&self) -> Sharding {
        match &self.devices[..] {
            [device] if self.bare => Sharding::single(*device),
            _ => Sharding::split(self.devices.clone()),
        }
    }

    /// The sharding of a value that every device has whole.
    pub(crate) fn whole(&self) -> Sharding {
        match &self.devices[..] {
            [device] => Sharding::single(*device),
            _ => Sharding::replicated(self.devices.clone()),
        }
    }
}

macro_rules! placements {
    ($($(<const $n:ident>)? |$value:ident: $from:ty| $kind:expr;)*) => {$(
        impl$(<const $n: usize>)? From<$from> for Placement {
            fn from($value: $from) -> Self {
                Self($kind)
            }
        }
    )*};
}

placements! {
    |device: Device| Ok(Kind::One(device));
    |device: &Device| Ok(Kind::One(*device));
    |devices: DeviceList| Ok(Kind::List(devices));
    |devices: &DeviceList| Ok(Kind::List(devices.clone()));
    |devices: &[Device]| DeviceList::new(devices.iter().copied()).map(Kind::List);
    |devices: Vec<Device>| DeviceList::new(devices).map(Kind::List);
    |devices: &Vec<Device>| DeviceList::new(devices.iter().copied()).map(Kind::List);
    <const N> |devices: [Device; N]| DeviceList::new(devices).map(Kind::List);
    |sharding: Sharding| Ok(Kind::Sharding(sharding));
    |sharding: &Sharding| Ok(Kind::Sharding(sharding.clone()));
}
