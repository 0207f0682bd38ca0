//! Devices, meshes, shardings and specs, all by device id.

use alongside::{AxisType, DType, Device, DeviceList, MemoryKind, PartitionSpec, Placement, Shape};
use pyo3::prelude::*;

use crate::error::{OrRaise, invalid};

/// One device, or a list of them.
#[derive(FromPyObject)]
pub(crate) enum Devices {
    One(u32),
    List(Vec<u32>),
}

impl From<Devices> for Placement {
    fn from(devices: Devices) -> Self {
        match devices {
            Devices::One(id) => Device::new(id).into(),
            Devices::List(ids) => ids.into_iter().map(Device::new).collect::<Vec<_>>().into(),
        }
    }
}

#[pyclass(frozen, eq, hash, module = "alongside._native")]
#[derive(PartialEq, Hash)]
pub(crate) struct Mesh(pub(crate) alongside::Mesh);

#[pyclass(frozen, eq, hash, module = "alongside._native")]
#[derive(PartialEq, Hash)]
pub(crate) struct Sharding(pub(crate) alongside::Sharding);

#[pyclass(frozen, eq, hash, module = "alongside._native")]
#[derive(PartialEq, Hash)]
pub(crate) struct Spec(pub(crate) alongside::Spec);

#[pymethods]
impl Mesh {
    /// Each axis is its name, its size and its type.
    #[new]
    fn new(
        py: Python<'_>,
        devices: Vec<u32>,
        axes: Vec<(String, usize, String)>,
    ) -> PyResult<Self> {
        let types =
            axes.iter().map(|(.., kind)| axis_type(py, kind)).collect::<PyResult<Vec<_>>>()?;
        let mesh = alongside::Mesh::new(
            devices.into_iter().map(Device::new),
            axes.into_iter().map(|(name, size, _)| (name, size)),
        );
        mesh.and_then(|mesh| mesh.with_axis_types(types)).map(Self).or_raise(py)
    }

    fn devices(&self) -> Vec<u32> {
        ids(self.0.devices())
    }

    fn axes(&self) -> Vec<(&str, usize, String)> {
        self.0
            .axes()
            .iter()
            .map(|axis| (axis.name(), axis.size(), axis.axis_type().to_string().to_lowercase()))
            .collect()
    }
}

#[pymethods]
impl Sharding {
    #[staticmethod]
    fn single(device: u32) -> Self {
        Self(alongside::Sharding::single(Device::new(device)))
    }

    #[staticmethod]
    fn split(py: Python<'_>, devices: Vec<u32>) -> PyResult<Self> {
        DeviceList::new(devices.into_iter().map(Device::new))
            .map(alongside::Sharding::split)
            .map(Self)
            .or_raise(py)
    }

    #[staticmethod]
    fn named(py: Python<'_>, mesh: &Mesh, spec: Vec<Vec<String>>) -> PyResult<Self> {
        alongside::Sharding::named(mesh.0.clone(), PartitionSpec::new(spec)).map(Self).or_raise(py)
    }

    #[staticmethod]
    fn from_json(py: Python<'_>, text: &str) -> PyResult<Self> {
        serde_json::from_str(text)
            .map(Self)
            .map_err(|error| invalid(py, format!("the sharding cannot be read: {error}")))
    }

    fn to_json(&self, py: Python<'_>) -> PyResult<String> {
        serde_json::to_string(&self.0).map_err(|error| invalid(py, error.to_string()))
    }

    fn with_memory_kind(&self, py: Python<'_>, kind: &str) -> PyResult<Self> {
        Ok(Self(self.0.clone().with_memory_kind(kind.parse::<MemoryKind>().or_raise(py)?)))
    }

    fn devices(&self) -> Vec<u32> {
        ids(self.0.devices())
    }

    fn is_single(&self) -> bool {
        let single = |device: &Device| {
            alongside::Sharding::single(*device).with_memory_kind(self.0.memory_kind())
        };
        self.0.devices().first().map(single).as_ref() == Some(&self.0)
    }

    /// The mesh and the spec, if it has them.
    fn named_parts(&self) -> Option<(Mesh, Vec<Vec<String>>)> {
        Some((Mesh(self.0.mesh()?.clone()), self.0.spec()?.dims().to_vec()))
    }

    fn memory_kind(&self) -> String {
        self.0.memory_kind().to_string()
    }

    fn is_replicated(&self) -> bool {
        self.0.is_replicated()
    }

    /// Each device's part of an array of this shape.
    fn regions(&self, py: Python<'_>, shape: Vec<usize>) -> PyResult<Vec<Vec<(usize, usize)>>> {
        let shape = Shape::new(shape).or_raise(py)?;
        let region = |device: &Device| {
            let region = self.0.region(&shape, *device).or_raise(py)?;
            Ok(region.ranges().iter().map(|range| (range.start, range.end)).collect())
        };
        self.0.devices().iter().map(region).collect()
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}

#[pymethods]
impl Spec {
    #[new]
    fn new(
        py: Python<'_>,
        dtype: &str,
        shape: Vec<usize>,
        sharding: Option<&Sharding>,
        weak_type: bool,
    ) -> PyResult<Self> {
        let spec = alongside::Spec::new(
            dtype.parse::<DType>().or_raise(py)?,
            Shape::new(shape).or_raise(py)?,
        );
        let spec = sharding
            .into_iter()
            .try_fold(spec, |spec, sharding| spec.with_sharding(sharding.0.clone()));
        Ok(Self(spec.or_raise(py)?.with_weak_type(weak_type)))
    }

    fn label(&self) -> Option<&str> {
        self.0.label().map(AsRef::as_ref)
    }

    fn labelled(&self, label: Option<&str>) -> Self {
        Self(self.0.clone().with_label(label.map(Into::into)))
    }

    /// What it was made from.
    fn parts(&self) -> (&'static str, &[usize], Option<Sharding>, bool) {
        (
            self.0.dtype().name(),
            self.0.shape(),
            self.0.sharding().cloned().map(Sharding),
            self.0.weak_type(),
        )
    }
}

fn axis_type(py: Python<'_>, name: &str) -> PyResult<AxisType> {
    let known = [AxisType::Auto, AxisType::Explicit, AxisType::Manual];
    let found = known.into_iter().find(|choice| choice.to_string().eq_ignore_ascii_case(name));
    found.ok_or_else(|| {
        invalid(py, format!("an axis's type is \"auto\", \"explicit\" or \"manual\", not {name:?}"))
    })
}

fn ids(devices: &DeviceList) -> Vec<u32> {
    devices.iter().map(|device| device.id()).collect()
}
