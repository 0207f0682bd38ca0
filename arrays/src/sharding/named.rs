//! JAX's rules for a partition spec on a mesh.

use std::collections::HashSet;

use super::flat_index;
use crate::shape::PerAxis;
use crate::{Error, Mesh, PartitionSpec, Result, Shape};

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Named {
    pub(super) mesh: Mesh,
    pub(super) spec: PartitionSpec,
    /// The spec, with each name replaced by its axis's index in the mesh.
    splits: Vec<PerAxis<usize>>,
}

impl Named {
    pub(super) fn new(mesh: Mesh, spec: PartitionSpec) -> Result<Self> {
        if spec.dims().len() > Shape::MAX_RANK {
            return Err(Error::TooManyAxes { rank: spec.dims().len() });
        }
        let mut seen = HashSet::new();
        if let Some(name) = spec.dims().iter().flatten().find(|&name| !seen.insert(name)) {
            return Err(Error::RepeatedAxis { spec: spec.clone(), name: name.clone() });
        }
        let names = || mesh.axes().iter().map(|axis| axis.name());
        let index_of = |name: &String| {
            names().position(|known| known == name).ok_or_else(|| Error::UnknownAxis {
                spec: spec.clone(),
                name: name.clone(),
                known: names().map(String::from).collect(),
            })
        };
        let splits = spec.dims().iter().map(|entry| entry.iter().map(index_of).collect());
        let splits = splits.collect::<Result<_>>()?;
        Ok(Self { mesh, spec, splits })
    }

    pub(super) fn replicated(mesh: Mesh) -> Self {
        Self { mesh, spec: PartitionSpec::default(), splits: Vec::new() }
    }

    pub(super) fn check(&self, shape: &Shape) -> Result<()> {
        if self.splits.len() > shape.len() {
            return Err(Error::SpecTooLong { spec: self.spec.clone(), shape: shape.clone() });
        }
        let uneven = |&(axis, parts): &(usize, usize)| !shape[axis].is_multiple_of(parts);
        if let Some((axis, parts)) = self.block_counts().enumerate().find(uneven) {
            let (spec, shape) = (self.spec.clone(), shape.clone());
            return Err(Error::Indivisible { spec, shape, axis, parts });
        }
        Ok(())
    }

    pub(super) fn block_counts(&self) -> impl Iterator<Item = usize> {
        self.splits.iter().map(|split| split.iter().map(|&axis| self.size(axis)).product())
    }

    pub(super) fn blocks_at(&self, position: usize) -> PerAxis<usize> {
        let coordinates = self.mesh.coordinates_at(position);
        let along = |&axis: &usize| (coordinates[axis], self.size(axis));
        self.splits.iter().map(|split| flat_index(split.iter().map(along))).collect()
    }

    /// The rank, in mesh order, of the device at `position` among those that hold the same blocks
    /// along the array axes for which `counts` is true.
    pub(super) fn replica_at(&self, position: usize, counts: impl Fn(usize) -> bool) -> usize {
        let splits_data = |mesh_axis| {
            self.splits.iter().position(|split| split.contains(&mesh_axis)).is_some_and(&counts)
        };
        let coordinates = self.mesh.coordinates_at(position);
        let replicating = (0..coordinates.len()).filter(|&axis| !splits_data(axis));
        flat_index(replicating.map(|axis| (coordinates[axis], self.size(axis))))
    }

    fn size(&self, mesh_axis: usize) -> usize {
        self.mesh.axes()[mesh_axis].size()
    }
}
