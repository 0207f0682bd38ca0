//! Making one array of all devices' tensors.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use alongside_arrays::{Device, DeviceList, Shape, Sharding};
use alongside_protocol::{Layout, Like, Produced, Returned, Type};
use rustc_hash::FxHashMap;

use crate::array::{Array, Storage};
use crate::cluster::CallDevices;
use crate::error::{abridged, listed};
use crate::value::misfit;
use crate::{Error, Result};

const SAY_HOW: &str =
    "make the tensor `like` an argument in the guest, or give the callable an `out_specs_fn`";

/// A finished call's tensors, and all that decides their shardings.
pub(super) struct Joining<'a> {
    pub(super) on: &'a CallDevices,
    /// Those of `on` that this process runs.
    pub(super) here: &'a DeviceList,
    /// In the order of `here`.
    pub(super) returned: &'a [&'a Returned],
    pub(super) storage: &'a [Arc<Storage>],
    pub(super) promised: Option<&'a [Array]>,
    pub(super) joinable: bool,
    pub(super) uneven: bool,
}

impl Joining<'_> {
    /// The array made of each device's `nth` tensor.
    pub(super) fn array(&self, nth: usize) -> Result<Array> {
        let tensors = self
            .returned
            .iter()
            .map(|returned| returned.tensors.get(nth))
            .collect::<Option<Vec<_>>>();
        let (tensors, storage) =
            tensors.zip(self.storage.get(nth)).ok_or_else(|| misfit(&Type::Tensor))?;
        let shards = Shards { on: self.on, here: self.here, tensors };
        let array = match self.promised.and_then(|arrays| arrays.get(nth)) {
            // Each host has checked its shards against the spec.
            Some(promised) => promised.clone(),
            None => Array::new(
                shards.tensors[0].dtype,
                shards.layout(self.joinable, self.uneven)?,
                storage.clone(),
                None,
            ),
        };
        shards.check_replicas(array.sharding())?;
        for (device, tensor) in shards.each() {
            if let Some(data) = &tensor.data {
                array.remember(device, data.clone());
            }
        }
        Ok(array)
    }
}

struct Shards<'a> {
    on: &'a CallDevices,
    here: &'a DeviceList,
    tensors: Vec<&'a Produced>,
}

impl Shards<'_> {
    fn each(&self) -> impl Iterator<Item = (Device, &Produced)> {
        self.here.iter().copied().zip(self.tensors.iter().copied())
    }

    fn layout(&self, joinable: bool, uneven: bool) -> Result<Layout> {
        let (first, devices) = (self.tensors[0], &self.on.devices);
        if self.tensors.iter().any(|tensor| tensor.dtype != first.dtype) {
            return Err(self.refusal("their dtypes differ"));
        }
        if self.tensors.iter().any(|tensor| tensor.like != first.like) {
            return Err(self.refusal("they were made like different arguments"));
        }
        let (sharding, weak_type) = match &first.like {
            Like::Array { sharding, weak_type } if sharding.devices().same_set(devices) => {
                (sharding.clone(), *weak_type)
            }
            Like::Array { sharding, .. } if devices.len() > 1 => {
                let why = format!(
                    "they were made like an array that is on devices {}",
                    sharding.devices()
                );
                return Err(self.refusal(&why));
            }
            Like::Whole => (self.on.whole(), false),
            _ if joinable || devices.len() == 1 || first.shape.is_empty() => {
                (self.on.joined(), false)
            }
            _ => {
                let why = "the arguments are not split along their first axis in device order, \
                           so joining the results along it could scramble or repeat data";
                return Err(self.refusal(why).help(SAY_HOW));
            }
        };
        // Other processes' shards are taken to be shaped as these are, unless there is cause to doubt it.
        if self.here.len() < devices.len()
            && (self.tensors.iter().any(|tensor| tensor.shape != first.shape)
                || uneven && !first.shape.is_empty())
        {
            let why = "the devices' shards of it or of an argument differ in shape, so this \
                       process cannot tell what the others hold";
            return Err(self.refusal(why).help("pad them, or give the callable an `out_specs_fn`"));
        }
        let shape_on =
            |device: &Device| self.tensors[self.here.position(*device).unwrap_or(0)].shape.clone();
        let shapes: Vec<Shape> = sharding.devices().iter().map(shape_on).collect();
        let (sharding, shape) =
            sharding.fit(&shapes).map_err(|error| self.refusal(&error.to_string()))?;
        Ok(Layout { shape, sharding, weak_type })
    }

    fn check_replicas(&self, sharding: &Sharding) -> Result<()> {
        let mut first_of_each = FxHashMap::default();
        for (device, tensor) in self.each().filter(|(_, tensor)| tensor.checksum.is_some()) {
            match first_of_each.entry(sharding.shard_number(device)) {
                Entry::Vacant(entry) => _ = entry.insert((device, tensor.checksum)),
                Entry::Occupied(entry) if entry.get().1 == tensor.checksum => {}
                Entry::Occupied(entry) => {
                    let other = entry.get().0;
                    return Err(self.refusal(&format!(
                        "devices {other} and {device} hold replicas, which differ"
                    )));
                }
            }
        }
        Ok(())
    }

    fn refusal(&self, why: &str) -> Error {
        let each: Vec<_> =
            self.each().map(|(device, tensor)| (tensor.dtype, &tensor.shape, device)).collect();
        let alike = each.chunk_by(|one, next| (one.0, one.1) == (next.0, next.1)).map(|run| {
            let (dtype, shape, device) = run[0];
            let ids = abridged(run.iter().map(|(.., device)| *device)).unwrap_or_default();
            match run.len() {
                1 => format!("{dtype}{shape} on device {device}"),
                _ => format!("{dtype}{shape} on devices {ids}"),
            }
        });
        let each = listed(alike);
        Error::bad_result(format!("the result's tensors ({each}) cannot form one array: {why}"))
            .help("`submit` the call, and read each result with `per_device()`")
    }
}
