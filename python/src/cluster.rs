//! Clusters.

use std::collections::BTreeMap;
use std::path::PathBuf;

use alongside::{ArraySource, Builder, Device, Traffic, Usage};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::array::Array;
use crate::component::Component;
use crate::error::{OrRaise, invalid};
use crate::events::Events;
use crate::sharding::{Sharding, Spec};
use crate::tensor::Tensor;
use crate::wait::{seconds, wait};

#[pyclass(frozen, module = "alongside._native")]
pub(crate) struct Cluster {
    pub(crate) inner: alongside::Cluster,
}

#[derive(FromPyObject)]
enum Source<'py> {
    Tensor(PyRef<'py, Tensor>),
    Array(PyRef<'py, Array>),
}

/// A GPU's ordinal, name, UUID, PCI address and NUMA node.
type GpuFields = (u32, String, String, String, Option<u32>);

/// An instance's device, uid, class and memory.
type InstanceFields = (u32, u64, Option<String>, u64);

#[pymethods]
impl Cluster {
    /// Without a number of devices, there is one for each GPU.
    #[staticmethod]
    fn local(
        py: Python<'_>,
        events: &Events,
        devices: Option<usize>,
        settings: BTreeMap<String, Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let builder = embedded(events, &settings)?;
        let made = py.detach(|| match devices {
            Some(count) => builder.local(count),
            None => builder.local_gpus(),
        });
        Ok(Self { inner: made.or_raise(py)? })
    }

    /// This process's part of a job's devices, of which other processes run the `foreign` ones.
    /// For each of its own, `gpus` has CUDA's ordinal of the GPU that it is beside, if there is one.
    #[staticmethod]
    fn beside(
        py: Python<'_>,
        events: &Events,
        gpus: Vec<Option<u32>>,
        foreign: Vec<u32>,
        settings: BTreeMap<String, Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let builder = embedded(events, &settings)?;
        let foreign: Vec<_> = foreign.into_iter().map(Device::new).collect();
        let start = || builder.beside_gpus(&gpus).local_part(gpus.len() + foreign.len(), &foreign);
        Ok(Self { inner: py.detach(start).or_raise(py)? })
    }

    #[staticmethod]
    fn connect(
        py: Python<'_>,
        events: &Events,
        addresses: Vec<String>,
        token: Option<String>,
        times: (f64, Option<f64>),
        trust: (Option<PathBuf>, Option<Vec<u8>>),
    ) -> PyResult<Self> {
        let ((timeout, lease), (tls_ca_file, tls_ca_pem)) = (times, trust);
        let builder = builder(events).connect_timeout(seconds(py, "timeout", timeout)?);
        let builder = token.into_iter().fold(builder, Builder::token);
        let builder = lease
            .map(|lease| seconds(py, "lease", lease))
            .transpose()?
            .into_iter()
            .fold(builder, Builder::lease);
        let builder = tls_ca_file.into_iter().fold(builder, Builder::tls_ca_file);
        let builder = tls_ca_pem.into_iter().fold(builder, Builder::tls_ca_pem);
        Ok(Self { inner: wait(py, builder.connect_async(addresses))?.or_raise(py)? })
    }

    fn device_count(&self) -> usize {
        self.inner.devices().len()
    }

    fn gpu(&self, py: Python<'_>, device: u32) -> PyResult<Option<GpuFields>> {
        let gpu = self.inner.gpu(self.inner.device(device).or_raise(py)?).cloned();
        Ok(gpu.map(|gpu| (gpu.ordinal, gpu.name, gpu.uuid, gpu.pci_bus_id, gpu.numa_node)))
    }

    fn address(&self, py: Python<'_>, device: u32) -> PyResult<Option<&str>> {
        self.inner.device(device).map(|device: Device| self.inner.address(device)).or_raise(py)
    }

    fn load(&self, py: Python<'_>, path: PathBuf) -> PyResult<Component> {
        wait(py, self.inner.load_async(path))?.map(Component).or_raise(py)
    }

    /// Whether every host can run a Python program on a shared interpreter.
    fn can_bind(&self) -> bool {
        self.inner.can_bind()
    }

    fn load_bytes(&self, py: Python<'_>, bytes: &[u8]) -> PyResult<Component> {
        wait(py, self.inner.load_bytes_async(alongside::Buffer::copy_of(bytes).or_raise(py)?))?
            .map(Component)
            .or_raise(py)
    }

    fn put(
        &self,
        py: Python<'_>,
        source: Source<'_>,
        sharding: &Sharding,
        weak_type: bool,
    ) -> PyResult<Array> {
        let source = match source {
            Source::Tensor(tensor) => ArraySource::from(&tensor.0),
            Source::Array(array) => ArraySource::from(&array.0),
        };
        wait(py, self.inner.put_async(source.with_weak_type(weak_type), &sharding.0))?
            .map(Array)
            .or_raise(py)
    }

    fn put_shards(
        &self,
        py: Python<'_>,
        spec: &Spec,
        shards: Vec<PyRef<'_, Tensor>>,
    ) -> PyResult<Array> {
        let shards: Vec<_> = shards.iter().map(|shard| shard.0.clone()).collect();
        wait(py, self.inner.put_shards_async(&spec.0, shards))?.map(Array).or_raise(py)
    }

    fn instances(&self, py: Python<'_>) -> PyResult<Vec<InstanceFields>> {
        let instances = wait(py, self.inner.instances_async())?.or_raise(py)?;
        Ok(instances
            .into_iter()
            .map(|instance| {
                (instance.device.id(), instance.uid, instance.class, instance.memory_bytes)
            })
            .collect())
    }

    fn usage(&self, py: Python<'_>) -> PyResult<(usize, usize, usize, usize, usize, u64, u64)> {
        let usage: Usage = wait(py, self.inner.usage_async())?.or_raise(py)?;
        Ok((
            usage.objects,
            usage.store_entries,
            usage.shards,
            usage.calls,
            usage.components,
            usage.guest_memory_bytes,
            usage.array_memory_bytes,
        ))
    }

    fn traffic(&self) -> (u64, u64, u64, u64) {
        let traffic: Traffic = self.inner.traffic();
        (
            traffic.messages_sent,
            traffic.messages_received,
            traffic.array_bytes_sent,
            traffic.array_bytes_received,
        )
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let closed = wait(py, self.inner.close_async());
        py.detach(alongside_xla::forget_closed);
        closed
    }
}

fn builder(events: &Events) -> Builder {
    let queue = events.0.clone();
    alongside::Cluster::builder().on_output(move |line| queue.print(line))
}

fn embedded(events: &Events, settings: &BTreeMap<String, Bound<'_, PyAny>>) -> PyResult<Builder> {
    Python::attach(crate::process::prepare);
    settings
        .iter()
        .try_fold(builder(events), |builder, (name, value)| set_host(builder, name, value))
}

fn set_host(builder: Builder, name: &str, value: &Bound<'_, PyAny>) -> PyResult<Builder> {
    let paths = || {
        let listed = value.extract::<Vec<PathBuf>>().map(Vec::into_iter);
        listed.map_err(|_| PyTypeError::new_err("it must be a list of paths"))
    };
    let set = || -> PyResult<_> {
        Ok(Some(match name {
            "cache_directory" => builder.cache_directory(value.extract()?),
            "allow_read" => paths()?.fold(builder, Builder::allow_read),
            "allow_write" => paths()?.fold(builder, Builder::allow_write),
            "allow_http" => {
                let listed = value.extract::<Vec<String>>();
                let origins =
                    listed.map_err(|_| PyTypeError::new_err("it must be a list of origins"));
                origins?.into_iter().fold(builder, Builder::allow_http)
            }
            "max_instances" => builder.max_instances(value.extract()?),
            "max_guest_memory" => builder.max_guest_memory_bytes(value.extract()?),
            "max_array_memory" => builder.max_array_memory_bytes(value.extract()?),
            "max_component_size" => builder.max_component_bytes(value.extract()?),
            "max_message_size" => builder.max_message_bytes(value.extract()?),
            "max_list_items" => builder.max_list_items(value.extract()?),
            "max_nesting" => builder.max_nesting(value.extract()?),
            _ => return Ok(None),
        }))
    };
    let py = value.py();
    let builder = set()
        .map_err(|why| invalid(py, format!("`{name}` cannot be {value:?}: {}", why.value(py))))?;
    builder.ok_or_else(|| invalid(py, format!("a host has no setting `{name}`")))
}
