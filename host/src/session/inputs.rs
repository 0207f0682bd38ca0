//! The tensors among a call's arguments, which earlier calls may not have made yet.

use std::sync::Arc;

use alongside_arrays::Tensor;
use alongside_protocol::{Arguments, Fault, Layout, Operand, Rank};

use super::device::DeviceState;
use super::shards::ShardCell;
use crate::runtime::{CancelToken, Source, TensorArgument};

/// One device's hold on the tensors among some arguments. Deleting an array does not end it.
#[derive(Default)]
pub(super) struct Inputs(Vec<Input>);

enum Input {
    Ready(Option<TensorArgument>),
    Awaited(ShardCell, Arc<Layout>),
}

impl Inputs {
    pub(super) fn bind(
        device: &DeviceState,
        arguments: &Arguments,
        rank: Rank,
    ) -> Result<Self, Fault> {
        let ready = |tensor: &Tensor, source| {
            let shard = device.host.array_memory.admit(tensor.clone())?;
            Ok(Input::Ready(Some(TensorArgument { shard, source })))
        };
        let bind = |operand: &Operand| match operand {
            Operand::Array(id, layout) => {
                Ok(Input::Awaited(device.shards.get(*id)?, layout.clone()))
            }
            Operand::Whole(tensor) => ready(tensor, Source::Whole(rank.index)),
            Operand::Own(index, tensor) if *index == rank.index => ready(tensor, Source::Alone),
            Operand::Own(..) | Operand::Elsewhere => Ok(Input::Ready(None)),
        };
        arguments.operands.iter().map(bind).collect::<Result<_, Fault>>().map(Self)
    }

    /// The size of those that are there already.
    pub(super) fn size_bytes(&self) -> usize {
        let shards = self.0.iter().filter_map(|input| match input {
            Input::Ready(given) => given.as_ref().map(|given| &given.shard),
            Input::Awaited(cell, _) => cell.get()?.as_ref().ok(),
        });
        shards.map(|shard| shard.tensor().bytes().len()).sum()
    }

    /// Waits for the shards that earlier calls have promised.
    pub(super) async fn ready(
        self,
        cancel: &CancelToken,
    ) -> Result<Vec<Option<TensorArgument>>, Fault> {
        let mut given = Vec::with_capacity(self.0.len());
        for input in self.0 {
            given.push(match input {
                Input::Ready(ready) => ready,
                Input::Awaited(cell, layout) => {
                    let shard = cancel.guard(cell.wait()).await?.clone()?;
                    Some(TensorArgument { shard, source: Source::Array(layout) })
                }
            });
        }
        Ok(given)
    }
}
