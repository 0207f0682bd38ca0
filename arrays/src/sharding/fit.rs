//! From the shards that devices made to the array that they form.

use super::Sharding;
use super::layout::Layout;
use super::named::Named;
use crate::shape::PerAxis;
use crate::{Error, PartitionSpec, Result, Shape};

impl Sharding {
    /// The sharding and shape of the array whose shards have these shapes, one for each of
    /// [`devices`](Self::devices) in order.
    ///
    /// - On a mesh the shards must have one shape. If they have fewer axes than the spec has
    ///   entries, as after a sum along an axis that is not split, its trailing `None`s are dropped.
    /// - On a list of devices they are joined along the first axis, where they may differ in
    ///   length, and scalars are stacked. New lengths that [`split`](Self::split) would choose give
    ///   that sharding.
    #[doc(hidden)]
    pub fn fit(&self, shard_shapes: &[Shape]) -> Result<(Sharding, Shape)> {
        let (expected, found) = (self.devices().len(), shard_shapes.len());
        if found != expected {
            return Err(Error::Count { what: "shard for each device", expected, found });
        }
        let (sharding, shape) = match &*self.layout {
            Layout::Single(_) => (self.clone(), shard_shapes[0].clone()),
            Layout::Split(_) | Layout::Ragged { .. } => self.join(shard_shapes)?,
            Layout::Named(named) => self.tile(named, shard_shapes)?,
        };
        Ok((sharding.with_memory_kind(self.memory_kind), shape))
    }

    fn join(&self, shards: &[Shape]) -> Result<(Sharding, Shape)> {
        let rule = "shards that are joined may differ only in the length of their first axis";
        self.check_alike(shards, rule, |a, b| a.get(1..) == b.get(1..))?;
        let lengths: Vec<_> = shards.iter().map(|shard| *shard.first().unwrap_or(&1)).collect();
        let total = lengths.iter().copied().try_fold(0, usize::checked_add);
        let total = total.ok_or(Error::AxisOverflow { axis: 0 })?;
        let shape = Shape::new([total].into_iter().chain(shards[0].iter().copied().skip(1)))?;
        let ragged = Self::ragged(self.devices().clone(), lengths)?;
        let split = Self::split(self.devices().clone());
        let is_split = ragged.layout != self.layout && ragged.is_equivalent(&split, &shape);
        Ok((if is_split { split } else { ragged }, shape))
    }

    fn tile(&self, named: &Named, shards: &[Shape]) -> Result<(Sharding, Shape)> {
        self.check_alike(shards, "shards on a mesh must have one shape", |a, b| a == b)?;
        let shard = &shards[0];
        let sharding = match named.spec.dims().split_at_checked(shard.len()) {
            None | Some((_, [])) => self.clone(),
            Some((kept, dropped)) if dropped.iter().all(Vec::is_empty) => {
                Self::named(named.mesh.clone(), PartitionSpec::new(kept))?
            }
            Some(_) => {
                return Err(Error::SpecTooLong { spec: named.spec.clone(), shape: shard.clone() });
            }
        };
        let mut lengths = PerAxis::from_slice(shard);
        for (axis, (length, count)) in lengths.iter_mut().zip(named.block_counts()).enumerate() {
            *length = length.checked_mul(count).ok_or(Error::AxisOverflow { axis })?;
        }
        Ok((sharding, Shape::new(lengths)?))
    }

    fn check_alike(
        &self,
        shards: &[Shape],
        rule: &'static str,
        alike: impl Fn(&Shape, &Shape) -> bool,
    ) -> Result<()> {
        match shards.iter().position(|shard| !alike(&shards[0], shard)) {
            None => Ok(()),
            Some(odd) => Err(Error::ShardShapes {
                first_device: self.devices()[0],
                first: shards[0].clone(),
                device: self.devices()[odd],
                found: shards[odd].clone(),
                rule,
            }),
        }
    }
}
