//! How each kind of sharding cuts an array into blocks.

use std::ops::Range;

use smallvec::smallvec;

use super::named::Named;
use crate::shape::PerAxis;
use crate::{DeviceList, Error, Region, Result, Shape};

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Layout {
    Single(DeviceList),
    Split(DeviceList),
    /// Device `i` holds rows `bounds[i]..bounds[i + 1]`.
    Ragged {
        devices: DeviceList,
        bounds: Vec<usize>,
    },
    Named(Named),
}

impl Layout {
    pub(super) fn ragged(devices: DeviceList, lengths: Vec<usize>) -> Result<Self> {
        let (expected, found) = (devices.len(), lengths.len());
        if found != expected {
            return Err(Error::Count { what: "length for each device", expected, found });
        }
        let mut bounds = lengths;
        let mut total = 0_usize;
        for bound in &mut bounds {
            let length = std::mem::replace(bound, total);
            total = total.checked_add(length).ok_or(Error::AxisOverflow { axis: 0 })?;
        }
        bounds.push(total);
        Ok(Self::Ragged { devices, bounds })
    }

    pub(super) fn devices(&self) -> &DeviceList {
        match self {
            Self::Single(devices) | Self::Split(devices) | Self::Ragged { devices, .. } => devices,
            Self::Named(named) => named.mesh.devices(),
        }
    }

    pub(super) fn named(&self) -> Option<&Named> {
        match self {
            Self::Named(named) => Some(named),
            _ => None,
        }
    }

    pub(super) fn check(&self, shape: &Shape) -> Result<()> {
        match self {
            Self::Split(devices) | Self::Ragged { devices, .. } if shape.is_empty() => {
                Err(Error::SplitScalar { devices: devices.clone() })
            }
            Self::Ragged { devices, bounds } if bounds[devices.len()] != shape[0] => {
                Err(Error::RaggedLength { total: bounds[devices.len()], shape: shape.clone() })
            }
            Self::Named(named) => named.check(shape),
            _ => Ok(()),
        }
    }

    /// Into how many blocks each leading axis is cut. Later axes are whole.
    pub(super) fn block_counts(&self) -> PerAxis<usize> {
        match self {
            Self::Single(_) => smallvec![],
            Self::Split(devices) | Self::Ragged { devices, .. } => smallvec![devices.len()],
            Self::Named(named) => named.block_counts().collect(),
        }
    }

    /// Which block along each leading axis the device at `position` holds.
    pub(super) fn blocks_at(&self, position: usize) -> PerAxis<usize> {
        match self {
            Self::Single(_) => smallvec![],
            Self::Split(_) | Self::Ragged { .. } => smallvec![position],
            Self::Named(named) => named.blocks_at(position),
        }
    }

    /// What the device at `position` holds of `shape`, which must have passed `check`.
    pub(super) fn region_at(&self, shape: &Shape, position: usize) -> Region {
        let (counts, blocks) = (self.block_counts(), self.blocks_at(position));
        Region::trusted(shape.iter().enumerate().map(|(axis, &length)| {
            match (self, blocks.get(axis)) {
                (_, None) => 0..length,
                (Self::Ragged { bounds, .. }, Some(&block)) => bounds[block]..bounds[block + 1],
                (_, Some(&block)) => array_split(length, counts[axis], block),
            }
        }))
    }
}

/// One of the `count` blocks into which `numpy.array_split` cuts `length` indices.
fn array_split(length: usize, count: usize, block: usize) -> Range<usize> {
    let start_of = |block: usize| block * (length / count) + block.min(length % count);
    start_of(block)..start_of(block + 1)
}

pub(super) fn lengths_between(bounds: &[usize]) -> Vec<usize> {
    bounds.windows(2).map(|pair| pair[1] - pair[0]).collect()
}
