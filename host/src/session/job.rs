//! One device's part of a call, and keeping its results.

use std::sync::Arc;

use alongside_arrays::{Device, Sharding, Spec};
use alongside_protocol::{
    ArrayId, Call, ErrorKind, Fault, Like, Outcome, Produced, Reply, Returned, Target, Value,
    abandoned,
};
use xxhash_rust::xxh3::xxh3_64;

use super::device::DeviceState;
use super::inputs::Inputs;
use super::shards::ShardCell;
use super::stopwatch::{Stage, Stopwatch};
use crate::limits::Shard;
use crate::runtime::{CallOutput, CancelToken, Compiled, GuestTensor};

/// A call that has not been answered yet.
pub(super) struct PendingCall {
    pub(super) call: Call,
    pub(super) cancel: CancelToken,
    pub(super) stopwatch: Stopwatch,
}

impl PendingCall {
    pub(super) fn new(call: Call, stopwatch: Stopwatch) -> Self {
        Self { call, cancel: CancelToken::default(), stopwatch }
    }
}

/// Cells that other calls may be waiting for. Dropped unfilled, they fail those calls.
struct Promises(Vec<ShardCell>);

impl Drop for Promises {
    fn drop(&mut self) {
        self.0.drain(..).for_each(|cell| _ = cell.set(abandoned()));
    }
}

pub(super) struct CallJob {
    pub(super) pending: Arc<PendingCall>,
    pub(super) target: Target,
    pub(super) inputs: Inputs,
    /// Whether the call failed only because an earlier one did not make its input.
    pub(super) input_failed: bool,
    promises: Promises,
    reply: Reply<Outcome>,
}

impl CallJob {
    pub(super) fn new(
        device: &DeviceState,
        pending: &Arc<PendingCall>,
        target: Target,
        reply: Reply<Outcome>,
    ) -> Self {
        let call = &pending.call;
        let promised = call.promised.as_deref().map_or(0, <[Spec]>::len);
        let cells = (0..promised).map(|nth| device.shards.promise(ArrayId::Result(call.id, nth)));
        Self {
            pending: pending.clone(),
            target,
            inputs: Inputs::default(),
            input_failed: false,
            promises: Promises(cells.collect()),
            reply,
        }
    }

    pub(super) fn call(&self) -> &Call {
        &self.pending.call
    }

    pub(super) fn bind(&mut self, device: &DeviceState) -> Result<(), Fault> {
        self.inputs = Inputs::bind(device, &self.call().arguments, self.target.rank)?;
        Ok(())
    }

    /// Keeps the result's tensors as shards, and gives this device's part of the reply.
    pub(super) fn finish(
        mut self,
        device: &DeviceState,
        component: Option<&Compiled>,
        result: Result<CallOutput, Fault>,
    ) {
        self.inputs = Inputs::default();
        let outcome = result.and_then(|(value, tensors)| self.keep(device, value, tensors));
        if let Err(fault) = &outcome
            && !self.promises.0.is_empty()
        {
            let cause = self.as_cause(device.id, component, fault);
            self.promises.0.drain(..).for_each(|cell| _ = cell.set(Err(cause.clone())));
        }
        self.pending.stopwatch.note(device.id, Stage::Ended);
        self.reply.send(outcome);
    }

    fn keep(&mut self, device: &DeviceState, value: Value, tensors: Vec<GuestTensor>) -> Outcome {
        let call = &self.pending.call;
        if let Some(specs) = &call.promised {
            check_promises(specs, &tensors, device.id)?;
        }
        let mut kept = Vec::with_capacity(tensors.len());
        for (nth, output) in tensors.into_iter().enumerate() {
            let promised = call.promised.as_ref().and_then(|specs| specs.get(nth)?.sharding());
            let produced = self.describe(&output, promised);
            let shard = output.into_shard(&device.host.array_memory).map_err(Fault::started)?;
            kept.push((shard, produced));
        }
        let mut cells = self.promises.0.drain(..);
        let store = |(nth, (shard, produced)): (usize, (Shard, Produced))| {
            match cells.next() {
                Some(cell) => _ = cell.set(Ok(shard)),
                None => device.shards.insert(ArrayId::Result(call.id, nth), shard),
            }
            produced
        };
        Ok(Returned { value, tensors: kept.into_iter().enumerate().map(store).collect() })
    }

    fn describe(&self, output: &GuestTensor, promised: Option<&Sharding>) -> Produced {
        let Target { device, rank, .. } = self.target;
        // Which replica this is, if there are any.
        let replica = match (promised, output.like()) {
            (Some(sharding), _) | (None, Like::Array { sharding, .. }) => sharding
                .replica_id(device)
                .filter(|_| sharding.shard_count() < sharding.devices().len()),
            (None, Like::Whole) => Some(rank.index).filter(|_| rank.count > 1),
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
        if self.input_failed {
            return fault.clone();
        }
        let export = component.and_then(|component| component.export(self.call().function).ok());
        let name = export
            .map_or_else(|| "a call".into(), |export| format!("`{}`", export.signature.path()));
        let message =
            format!("an input was never made, as {name} failed on device {device}: {fault}");
        Fault { backtrace: fault.backtrace.clone(), ..Fault::new(fault.kind, message) }
    }
}

fn check_promises(specs: &[Spec], tensors: &[GuestTensor], device: Device) -> Result<(), Fault> {
    let broken = |why: String| Fault::new(ErrorKind::InvalidResult, why).started();
    if specs.len() != tensors.len() {
        let (promised, made) = (specs.len(), tensors.len());
        return Err(broken(format!(
            "`out_specs_fn` gave {promised} specs, but the result holds {made} tensors"
        )));
    }
    for (nth, (spec, output)) in specs.iter().zip(tensors).enumerate() {
        let sharding =
            spec.sharding().ok_or_else(|| broken("a promised array has no sharding".into()))?;
        let region = sharding.region(spec.shape(), device);
        let expected = region.map_err(|error| broken(error.to_string()))?.shape();
        let (dtype, shape) = (output.tensor().dtype(), output.tensor().shape());
        let stacked = shape.is_empty() && *expected == [1];
        if dtype != spec.dtype() || (*shape != expected && !stacked) {
            return Err(broken(format!(
                "tensor {nth} of the result is {dtype}{shape}, but `out_specs_fn` says that it is this \
                 device's {}{expected} of {spec}",
                spec.dtype()
            )));
        }
    }
    Ok(())
}
