//! One device's part of a call: taking its inputs, and keeping its results.

use std::sync::Arc;

use alongside_arrays::{Device, Sharding, Spec, Tensor};
use alongside_protocol::{
    Arguments, ArrayId, Call, ErrorKind, Facts, Fault, Layout, Like, Operand, Outcome, Produced,
    Returned, Target, Value,
};
use xxhash_rust::xxh3::xxh3_64;

use crate::cancel::Cancel;
use crate::component::Compiled;
use crate::device::DeviceState;
use crate::gather::{Part, abandoned};
use crate::sandbox::{Given, Output, Source};
use crate::shards::{Shard, Slot};

/// A call that has not been answered yet.
pub(crate) struct PendingCall {
    pub(crate) call: Call,
    pub(crate) cancel: Cancel,
}

impl PendingCall {
    pub(crate) fn new(call: Call) -> Self {
        Self { call, cancel: Cancel::default() }
    }
}

/// One device's hold on the tensors among some arguments. Deleting an array does not end it.
#[derive(Default)]
pub(crate) struct Inputs(Vec<Input>);

enum Input {
    Ready(Option<Given>),
    Awaited(Slot, Arc<Layout>),
}

impl Inputs {
    pub(crate) fn bind(
        device: &DeviceState,
        arguments: &Arguments,
        facts: Facts,
    ) -> Result<Self, Fault> {
        let ready = |tensor: &Tensor, source| {
            let shard = device.host.array_memory.admit(tensor.clone())?;
            Ok(Input::Ready(Some(Given { shard, source })))
        };
        let bind = |operand: &Operand| match operand {
            Operand::Array(id, layout) => {
                Ok(Input::Awaited(device.shards.get(*id)?, layout.clone()))
            }
            Operand::Whole(tensor) => ready(tensor, Source::Whole(facts.index)),
            Operand::Own(index, tensor) if *index == facts.index => ready(tensor, Source::Alone),
            Operand::Own(..) | Operand::Elsewhere => Ok(Input::Ready(None)),
        };
        arguments.operands.iter().map(bind).collect::<Result<_, Fault>>().map(Self)
    }

    /// The size of those that are there already.
    pub(crate) fn size_bytes(&self) -> usize {
        let shards = self.0.iter().filter_map(|input| match input {
            Input::Ready(given) => given.as_ref().map(|it| &it.shard),
            Input::Awaited(slot, _) => slot.get()?.as_ref().ok(),
        });
        shards.map(|shard| shard.tensor().bytes().len()).sum()
    }

    /// Waits for the shards that earlier calls have promised.
    pub(crate) async fn ready(self, cancel: &Cancel) -> Result<Vec<Option<Given>>, Fault> {
        let mut given = Vec::with_capacity(self.0.len());
        for input in self.0 {
            given.push(match input {
                Input::Ready(ready) => ready,
                Input::Awaited(slot, layout) => {
                    let shard = cancel.guard(slot.wait()).await?.clone()?;
                    Some(Given { shard, source: Source::Array(layout) })
                }
            });
        }
        Ok(given)
    }
}

/// Slots that other calls may be waiting for. Dropped unfilled, they fail those calls.
struct Promises(Vec<Slot>);

impl Promises {
    fn fail(&mut self, fault: impl Fn() -> Fault) {
        self.0.drain(..).for_each(|slot| _ = slot.set(Err(fault())));
    }
}

impl Drop for Promises {
    fn drop(&mut self) {
        self.fail(abandoned);
    }
}

pub(crate) struct CallJob {
    pub(crate) pending: Arc<PendingCall>,
    pub(crate) target: Target,
    pub(crate) inputs: Inputs,
    /// Whether the call failed only because an earlier one did not make its input.
    pub(crate) starved: bool,
    promises: Promises,
    part: Part,
}

impl CallJob {
    pub(crate) fn new(
        device: &DeviceState,
        pending: &Arc<PendingCall>,
        target: Target,
        part: Part,
    ) -> Self {
        let call = &pending.call;
        let promised = call.promised.as_deref().map_or(0, <[Spec]>::len);
        let slots = (0..promised).map(|nth| device.shards.promise(ArrayId::Result(call.id, nth)));
        Self {
            pending: pending.clone(),
            target,
            inputs: Inputs::default(),
            starved: false,
            promises: Promises(slots.collect()),
            part,
        }
    }

    pub(crate) fn call(&self) -> &Call {
        &self.pending.call
    }

    pub(crate) fn bind(&mut self, device: &DeviceState) -> Result<(), Fault> {
        self.inputs = Inputs::bind(device, &self.call().arguments, self.target.facts)?;
        Ok(())
    }

    /// Keeps the result's tensors as shards, and gives this device's part of the reply.
    pub(crate) fn finish(
        mut self,
        device: &DeviceState,
        component: Option<&Compiled>,
        result: Result<(Value, Vec<Output>), Fault>,
    ) {
        self.inputs = Inputs::default();
        let outcome = result.and_then(|(value, tensors)| self.keep(device, value, tensors));
        if let Err(fault) = &outcome
            && !self.promises.0.is_empty()
        {
            let cause = self.as_cause(device.id, component, fault);
            self.promises.fail(|| cause.clone());
        }
        self.part.finish(outcome);
    }

    fn keep(&mut self, device: &DeviceState, value: Value, tensors: Vec<Output>) -> Outcome {
        let call = &self.pending.call;
        if let Some(specs) = &call.promised {
            check_promises(specs, &tensors, device.id)
                .map_err(|why| Fault::new(ErrorKind::InvalidResult, why).started())?;
        }
        let mut kept = Vec::with_capacity(tensors.len());
        for (nth, output) in tensors.into_iter().enumerate() {
            let promised = call.promised.as_ref().and_then(|specs| specs.get(nth)?.sharding());
            let produced = self.describe(&output, promised);
            let shard = output.into_shard(&device.host.array_memory).map_err(Fault::started)?;
            kept.push((shard, produced));
        }
        let mut slots = self.promises.0.drain(..);
        let store = |(nth, (shard, produced)): (usize, (Shard, Produced))| {
            match slots.next() {
                Some(slot) => _ = slot.set(Ok(shard)),
                None => device.shards.insert(ArrayId::Result(call.id, nth), shard),
            }
            produced
        };
        Ok(Returned { value, tensors: kept.into_iter().enumerate().map(store).collect() })
    }

    fn describe(&self, output: &Output, promised: Option<&Sharding>) -> Produced {
        let Target { device, facts, .. } = self.target;
        // Which replica this is, if there are any.
        let replica = match (promised, output.like()) {
            (Some(sharding), _) | (None, Like::Array { sharding, .. }) => sharding
                .replica_id(device)
                .filter(|_| sharding.shard_count() < sharding.devices().len()),
            (None, Like::Whole) => Some(facts.index).filter(|_| facts.count > 1),
            (None, Like::Nothing) => None,
        };
        let tensor = output.tensor();
        let small = tensor.bytes().len() < self.call().ride_along_bytes;
        Produced {
            dtype: tensor.dtype(),
            shape: tensor.shape().clone(),
            like: output.like().clone(),
            checksum: replica.map(|_| xxh3_64(tensor.bytes())),
            data: (small && replica.unwrap_or(0) == 0).then(|| tensor.clone()),
        }
    }

    /// This call's failure as the calls that wait for its results will report it.
    fn as_cause(&self, device: Device, component: Option<&Compiled>, fault: &Fault) -> Fault {
        if self.starved {
            return fault.clone();
        }
        let export = component.and_then(|it| it.export(self.call().function).ok());
        let name =
            export.map_or_else(|| "a call".into(), |it| format!("`{}`", it.signature.path()));
        let message =
            format!("an input was never made, as {name} failed on device {device}: {fault}");
        Fault { backtrace: fault.backtrace.clone(), ..Fault::new(fault.kind, message) }
    }
}

fn check_promises(specs: &[Spec], tensors: &[Output], device: Device) -> Result<(), String> {
    if specs.len() != tensors.len() {
        let (promised, made) = (specs.len(), tensors.len());
        return Err(format!(
            "`out_specs_fn` gave {promised} specs, but the result holds {made} tensors"
        ));
    }
    for (nth, (spec, output)) in specs.iter().zip(tensors).enumerate() {
        let sharding = spec.sharding().ok_or("a promised array has no sharding")?;
        let expected = sharding.region(spec.shape(), device).map_err(|it| it.to_string())?.shape();
        let (dtype, shape) = (output.tensor().dtype(), output.tensor().shape());
        let stacked = shape.is_empty() && *expected == [1];
        if dtype != spec.dtype() || (*shape != expected && !stacked) {
            return Err(format!(
                "tensor {nth} of the result is {dtype}{shape}, but `out_specs_fn` says that it is this \
                 device's {}{expected} of {spec}",
                spec.dtype()
            ));
        }
    }
    Ok(())
}
