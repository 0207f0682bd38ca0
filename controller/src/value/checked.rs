//! Arguments that fit their signature, and what they ask of a call's devices.

use std::sync::Arc;

use alongside_arrays::{DType, Device, DeviceList, Sharding, Spec};
use alongside_protocol::{Arguments, Layout, Operand, Signature};

use crate::array::DeviceShards;
use crate::cluster::CallDevices;
use crate::error::counted;
use crate::{Error, Result};

#[derive(Clone, Default)]
pub(crate) struct Checked {
    pub(crate) wire: Arc<Arguments>,
    /// One for each operand.
    tensors: Vec<TensorArgument>,
    /// For each `per_device`, its parameter and its length.
    per_device: Vec<(usize, usize)>,
    pub(super) plain_bytes: u64,
}

#[derive(Clone)]
pub(super) struct TensorArgument {
    pub(super) param: usize,
    /// The index of its device, if it is inside a `per_device`.
    pub(super) only_for: Option<usize>,
    /// For an array, its dtype, and a hold that keeps `delete` from harming the call.
    pub(super) array: Option<(DType, Arc<DeviceShards>)>,
}

impl Checked {
    pub(super) fn new(
        wire: Arguments,
        tensors: Vec<TensorArgument>,
        per_device: Vec<(usize, usize)>,
        plain_bytes: u64,
    ) -> Self {
        Self { wire: Arc::new(wire), tensors, per_device, plain_bytes }
    }

    /// All that travels with the arguments.
    pub(crate) fn size_bytes(&self) -> u64 {
        self.plain_bytes + self.wire.tensor_bytes() as u64
    }

    pub(crate) fn is_per_device(&self) -> bool {
        !self.per_device.is_empty()
    }

    /// Whether the devices get tensors of different shapes from any argument.
    pub(crate) fn is_uneven(&self) -> bool {
        let splits_unevenly = |(_, Layout { shape, sharding, .. }): (usize, &Layout)| {
            let shard =
                |device: &Device| sharding.region(shape, *device).ok().map(|region| region.shape());
            sharding.devices().windows(2).any(|pair| shard(&pair[0]) != shard(&pair[1]))
        };
        let own_shapes = |index| {
            let all = self.wire.operands.iter().zip(&self.tensors);
            all.filter_map(move |(operand, tensor)| match operand {
                Operand::Own(_, own) if tensor.only_for == Some(index) => Some(own.shape()),
                _ => None,
            })
        };
        let count = self.per_device.first().map_or(0, |(_, count)| *count);
        self.arrays().any(splits_unevenly)
            || (1..count).any(|index| own_shapes(index).ne(own_shapes(0)))
    }

    /// Those of the array arguments, in order.
    pub(crate) fn shardings(&self) -> impl Iterator<Item = &Sharding> {
        self.arrays().map(|(_, layout)| &layout.sharding)
    }

    /// Fails unless each array covers `devices` exactly, and each `per_device` has a value for each.
    pub(crate) fn check_devices(
        &self,
        signature: &Signature,
        devices: &DeviceList,
        role: &str,
    ) -> Result<()> {
        let name = |param: usize| &signature.params[param].name;
        if let Some((param, layout)) =
            self.arrays().find(|(_, layout)| !layout.sharding.devices().same_set(devices))
        {
            let own = layout.sharding.devices();
            let error = Error::invalid(format!(
                "`{}` is on devices {own}, but {role} {devices}",
                name(param)
            ));
            return Err(error
                .help("put the array on the same devices, or call `.on(...)` with the array's"));
        }
        self.check_device_count(signature, devices.len(), role, Some(devices))
    }

    /// Fails unless each `per_device` has `count` values. The error names `devices` if known.
    pub(super) fn check_device_count(
        &self,
        signature: &Signature,
        count: usize,
        role: &str,
        devices: Option<&DeviceList>,
    ) -> Result<()> {
        match self.per_device.iter().find(|(_, given)| *given != count) {
            Some((param, given)) => Err(Error::invalid(format!(
                "`{}` has `per_device` values for {}, but {role} {}{}",
                signature.params[*param].name,
                counted(*given, "device"),
                counted(count, "device"),
                devices.map(|devices| format!(", {devices}")).unwrap_or_default()
            ))),
            None => Ok(()),
        }
    }

    /// Fails unless a constructor with these arguments, first placed on `home`, can run on `devices`.
    pub(crate) fn check_constructor(
        &self,
        signature: &Signature,
        home: &DeviceList,
        devices: &DeviceList,
    ) -> Result<()> {
        let placed = self
            .per_device
            .iter()
            .map(|(param, _)| *param)
            .chain(self.arrays().map(|(param, _)| param));
        let Some(param) = placed.min() else { return Ok(()) };
        let blame = |error: Error| {
            error.prefixed("in the constructor").help(
                "an object's first `.on(...)` must name all of its devices: a later one cannot \
                 change them, so create it again",
            )
        };
        let role = "the object was first placed on";
        self.check_devices(signature, home, role).map_err(blame)?;
        let Some(outsider) = devices.iter().find(|device| home.position(**device).is_none()) else {
            return Ok(());
        };
        let name = &signature.params[param].name;
        let message = format!("`{name}` has no value for device {outsider}: {role} {home}");
        Err(blame(Error::invalid(message)))
    }

    /// The spec and the parameter of each tensor that the device with this index gets.
    pub(crate) fn specs(&self, on: &CallDevices, index: usize) -> Result<Vec<(usize, Spec)>> {
        let mut specs = Vec::new();
        let all = self.wire.operands.iter().zip(&self.tensors);
        for (operand, tensor) in
            all.filter(|(_, tensor)| tensor.only_for.is_none_or(|only| only == index))
        {
            let spec = match (operand, &tensor.array) {
                (Operand::Array(_, layout), Some((dtype, device_shards))) => {
                    Spec::new(*dtype, layout.shape.clone())
                        .with_label(device_shards.label.get().cloned())
                        .with_weak_type(layout.weak_type)
                        .with_sharding(layout.sharding.clone())?
                }
                (Operand::Whole(data), _) => {
                    Spec::new(data.dtype(), data.shape().clone()).with_sharding(on.whole())?
                }
                (Operand::Own(_, data), _) => Spec::new(data.dtype(), data.shape().clone()),
                _ => continue,
            };
            specs.push((tensor.param, spec));
        }
        Ok(specs)
    }

    fn arrays(&self) -> impl Iterator<Item = (usize, &Layout)> {
        self.wire.operands.iter().zip(&self.tensors).filter_map(|(operand, tensor)| match operand {
            Operand::Array(_, layout) => Some((tensor.param, &**layout)),
            _ => None,
        })
    }
}
