//! Making a call for XLA, on any platform.

use std::slice;

use alongside::{Result, Specialization};

use crate::data::{Data, Payload};
use crate::float_mode::Ieee;
use crate::interrupt::Watch;
use crate::objects::{self, Handle, View};
use crate::rendezvous::{self, Key, PendingResults};
use crate::site::{Participants, Site};
use crate::{arguments, invalid, malformed, results};

/// How far one of XLA's devices gets without waiting for the others.
pub(crate) enum Progress {
    Done(Payload),
    Waiting(PendingResults),
}

/// Brings one of XLA's devices to a call. The last that the call needs makes it, and blocks.
pub(crate) fn start(
    site_key: i64,
    mut operands: Payload,
    run: impl Fn() -> Result<i64>,
) -> Result<Progress> {
    let _mode = Ieee::enter();
    let site = Site::find(site_key)?;
    let handle = take_words(&mut operands)?;
    let ranks = match site.participants {
        Participants::Alone => {
            let mut results = Payload::new();
            perform(site, handle, run().ok(), &[operands], slice::from_mut(&mut results))?;
            return Ok(Progress::Done(results));
        }
        Participants::Copies(copies) => copies,
        Participants::Beside | Participants::Spanning => site.devices.unwrap_or(1),
    };
    let [rank] = take_words(&mut operands)?;
    let key = Key { run: run()?, site: site_key, handle };
    let (rank, ranks) = match site.participants {
        Participants::Spanning => local_rank(site, handle, rank as usize)
            .inspect_err(|error| rendezvous::abort_run(key.run, error))?,
        _ => (rank as usize, ranks),
    };
    rendezvous::arrive(key, rank, ranks, operands, |operands| {
        let distinct = if matches!(site.participants, Participants::Copies(_)) { 1 } else { ranks };
        let mut results = vec![Payload::new(); distinct];
        perform(site, handle, Some(key.run), &operands[..distinct], &mut results)?;
        results.resize(ranks, results[0].clone());
        Ok(results)
    })
}

/// The rank of the call's device with this index among those of this process, and their number.
fn local_rank(site: &Site, handle: Handle, index: usize) -> Result<(usize, usize)> {
    let view = objects::find(handle)?;
    site.check_object(&view)?;
    let part = view.part.as_deref().unwrap_or_default();
    let rank = part.binary_search(&index).map_err(|_| {
        invalid(format!(
            "the function and the handle differ in their devices: they have the one at index \
             {index} in different processes"
        ))
    })?;
    Ok((rank, part.len()))
}

/// Makes the call. There is one payload with whole arrays, or one with each device's parts.
fn perform(
    site: &Site,
    handle: Handle,
    run: Option<i64>,
    operands: &[Payload],
    results: &mut [Payload],
) -> Result<()> {
    let watch = Watch::begin(run)?;
    let view = objects::find(handle)?;
    site.check_object(&view)?;
    let method = view.methods.get(site.method).ok_or_else(|| malformed("attributes"))?;
    let arguments = arguments::build(site, &view, method.signature(), operands)?;
    if site.mapped || !site.result_choices.is_empty() {
        // The controller joins tensors by their position, but a map's may come in any order.
        let pending = method.call_value(arguments).submit()?;
        return match pending.per_device().into_iter().collect::<Result<Vec<_>>>() {
            Ok(each) => results::unpack_each(site, &view, method.signature(), &each, results),
            // The whole call's error also says how far the other devices got.
            Err(own) => Err(pending.wait().err().unwrap_or(own)),
        };
    }
    let call = match out_specs(site, &view)? {
        Some(fixed) => method.specialize(fixed)?.call_value(arguments),
        None => method.call_value(arguments),
    };
    let pending = watch.wait(call.start())??;
    if !pending.is_done() {
        watch.wait(pending.done()).inspect_err(|_| pending.cancel())?;
    }
    results::unpack(site, &view, method.signature(), &pending.wait()?, results)
}

/// Has each host check its shards of the result against what XLA has room for.
fn out_specs(site: &Site, view: &View) -> Result<Option<Specialization>> {
    let specs = site.results.iter().filter_map(|buffer| buffer.spec(&view.devices).transpose());
    let specs = specs.collect::<Result<Vec<_>>>()?;
    Ok((!specs.is_empty()).then(|| Specialization::new().out_specs_fn(move |_| Ok(specs.clone()))))
}

fn take_words<const N: usize>(operands: &mut Payload) -> Result<[u32; N]> {
    let first: Option<Data> = (!operands.is_empty()).then(|| operands.remove(0));
    let words = first.as_deref().and_then(|bytes| match bytes.as_chunks() {
        (words, []) => <[[u8; 4]; N]>::try_from(words).ok(),
        _ => None,
    });
    Ok(words.ok_or_else(|| malformed("operands"))?.map(u32::from_le_bytes))
}
