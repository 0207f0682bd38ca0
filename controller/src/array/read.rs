//! Bringing an array's data to the controller.

use std::collections::BTreeMap;

use alongside_arrays::{Device, Element, Region, Tensor};
use alongside_protocol::{ErrorKind, Fault, Request, Response};
use ndarray::ArrayD;
use rustc_hash::FxHashMap;

use super::{Array, DeviceShards, Shard};
use crate::cluster::{failure, pick};
use crate::process::block_on;
use crate::{Error, Result};

impl Array {
    /// The whole value. One replica of each distinct shard is fetched, once: the value is cached.
    pub fn read(&self) -> Result<Tensor> {
        block_on(self.read_async())
    }

    /// As [`read`](Self::read).
    pub async fn read_async(&self) -> Result<Tensor> {
        let whole = self.gather().await?;
        _ = self.storage.with(|contents| {
            contents.whole = Some(whole.clone());
            contents.pieces.clear();
        });
        Ok(whole)
    }

    /// A copy of the whole value as an `ndarray`. [`Tensor::view`] gives one without the copy.
    pub fn to_ndarray<T: Element>(&self) -> Result<ArrayD<T>> {
        Ok(self.read()?.view()?.to_owned())
    }

    /// Waits until the call that promised the array has made it, and gives that call's error if it
    /// failed. No data is fetched. Any other array is ready at once.
    pub fn ready(&self) -> Result<()> {
        block_on(self.ready_async())
    }

    /// As [`ready`](Self::ready).
    pub async fn ready_async(&self) -> Result<()> {
        self.made().await.map(drop)
    }

    /// The data of each shard that this process can address, in the sharding's order.
    #[doc(hidden)]
    pub async fn read_shards(&self) -> Result<Vec<Tensor>> {
        let device_shards = self.made().await?;
        let devices = device_shards.cluster.hosts.addressable(self.sharding().devices());
        self.shards_on(&device_shards, &devices).await
    }

    /// These devices' data. What the controller lacks is fetched with one request to each host.
    async fn shards_on(
        &self,
        device_shards: &DeviceShards,
        devices: &[Device],
    ) -> Result<Vec<Tensor>> {
        let number = |device: &Device| self.sharding().shard_number(*device).unwrap_or(0);
        let (whole, mut known) = self.storage.with(|contents| {
            let piece =
                |device| Some((number(device), contents.pieces.get(&number(device))?.clone()));
            (contents.whole.clone(), devices.iter().filter_map(piece).collect::<FxHashMap<_, _>>())
        })?;
        if let Some(whole) = whole {
            return devices.iter().map(|device| Ok(whole.slice(&self.region(*device)?)?)).collect();
        }
        let mut missing: Vec<_> =
            devices.iter().copied().filter(|device| !known.contains_key(&number(device))).collect();
        missing.sort_by_key(number);
        missing.dedup_by_key(|device| number(device));
        if !missing.is_empty() {
            for (device, data) in missing.iter().zip(self.fetch(device_shards, &missing).await?) {
                let data = data?;
                self.remember(*device, data.clone());
                known.insert(number(device), data);
            }
        }
        Ok(devices.iter().map(|device| known[&number(device)].clone()).collect())
    }

    /// Keeps a shard that came with a reply.
    pub(crate) fn remember(&self, device: Device, data: Tensor) {
        if let (Some(number), Ok(data)) =
            (self.sharding().shard_number(device), self.fit(device, data))
        {
            _ = self.storage.with(|contents| contents.pieces.insert(number, data));
        }
    }

    /// The whole value, without caching it.
    pub(super) async fn gather(&self) -> Result<Tensor> {
        let device_shards = self.made().await?;
        let (whole, known) =
            self.storage.with(|contents| (contents.whole.clone(), contents.pieces.clone()))?;
        if let Some(whole) = whole {
            return Ok(whole);
        }
        let sharding = self.sharding();
        let mut holders = BTreeMap::<_, Vec<_>>::new();
        for &device in sharding
            .devices()
            .iter()
            .filter(|device| device_shards.cluster.hosts.can_address(**device))
        {
            holders.entry(sharding.shard_number(device).unwrap_or(0)).or_default().push(device);
        }
        if holders.len() < sharding.shard_count() {
            let (held, all) = (holders.len(), sharding.shard_count());
            return Err(Error::invalid(format!(
                "the array cannot be read whole: this process can address {held} of its {all} shards"
            ))
            .help("read its `addressable_shards`, or gather what `to_jax()` gives with JAX"));
        }
        let mut pieces: BTreeMap<_, _> = known.into_iter().collect();
        // A later replica is asked only if an earlier one's host is lost.
        for replica in 0.. {
            let missing = holders.iter().filter(|(number, _)| !pieces.contains_key(*number));
            let (numbers, devices): (Vec<usize>, Vec<_>) =
                missing.map(|(number, replicas)| (*number, replicas[replica])).unzip();
            if devices.is_empty() {
                break;
            }
            for (number, fetched) in
                numbers.into_iter().zip(self.fetch(&device_shards, &devices).await?)
            {
                match fetched {
                    Ok(data) => _ = pieces.insert(number, data),
                    Err(error)
                        if error.kind() == ErrorKind::HostLost
                            && replica + 1 < holders[&number].len() => {}
                    Err(error) => return Err(error),
                }
            }
        }
        let placed = holders
            .values()
            .zip(pieces.into_values())
            .map(|(replicas, data)| Ok((self.region(replicas[0])?, data)));
        Ok(Tensor::assemble(self.dtype, self.shape(), &placed.collect::<Result<Vec<_>>>()?)?)
    }

    /// Waits until the array exists, if it was only promised.
    pub(super) async fn made(&self) -> Result<std::sync::Arc<DeviceShards>> {
        let device_shards = self.storage.device_shards()?;
        if let Some(readiness) = &self.readiness {
            readiness.wait().await.clone()?;
        }
        Ok(device_shards)
    }

    async fn fetch(
        &self,
        device_shards: &DeviceShards,
        devices: &[Device],
    ) -> Result<Vec<Result<Tensor>>> {
        let request =
            |positions: &[usize]| Request::Read(device_shards.id, pick(devices, positions));
        let fetched = device_shards.cluster.hosts.ask(devices, request, shards).await?;
        let fit = |(&device, data): (&Device, Result<Tensor, Fault>)| {
            data.map_err(Error::from)
                .and_then(|data| self.fit(device, data))
                .map_err(|error| error.on(device))
        };
        Ok(devices.iter().zip(fetched).map(fit).collect())
    }

    /// A device's tensor in its shard's shape, which differs for a scalar that was stacked.
    fn fit(&self, device: Device, data: Tensor) -> Result<Tensor> {
        if data.dtype() != self.dtype {
            return Err(failure(Response::Done).into());
        }
        Ok(data.reshape(self.region(device)?.shape())?)
    }

    fn region(&self, device: Device) -> Result<Region> {
        Ok(self.sharding().region(self.shape(), device)?)
    }
}

impl Shard {
    /// Its data, fetched from its device unless the controller has it.
    pub fn data(&self) -> Result<Tensor> {
        block_on(self.data_async())
    }

    /// As [`data`](Self::data).
    pub async fn data_async(&self) -> Result<Tensor> {
        let Self { array, device, .. } = self;
        let device_shards = array.made().await?;
        if !device_shards.cluster.hosts.can_address(*device) {
            let error = Error::invalid("its shard is in another process").on(*device);
            return Err(error.help("read only the array's `addressable_shards`"));
        }
        let data = array.shards_on(&device_shards, &[*device]).await?.pop();
        data.ok_or_else(|| failure(Response::Done).into())
    }
}

fn shards(response: Response) -> Result<Vec<Result<Tensor, Fault>>, Response> {
    match response {
        Response::Shards(shards) => Ok(shards.into_iter().map(Ok).collect()),
        other => Err(other),
    }
}
