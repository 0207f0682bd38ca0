//! Making a call for XLA, on any platform.

use std::slice;

use alongside::{Result, Specialization};

use crate::data::{Data, Payload};
use crate::float_mode::Ieee;
use crate::meeting::{self, Occasion, Ticket};
use crate::objects::{self, Handle, View};
use crate::site::{Seating, Site};
use crate::{arguments, invalid, malformed, results};

/// How far one of XLA's devices gets without waiting for the others.
pub(crate) enum Progress {
    Done(Payload),
    Waiting(Ticket),
}

/// Brings one of XLA's devices to a call. The last that the call needs makes it, and blocks.
pub(crate) fn start(
    key: i64,
    mut operands: Payload,
    run: impl FnOnce() -> Result<i64>,
) -> Result<Progress> {
    let _mode = Ieee::enter();
    let site = Site::find(key)?;
    let handle = take_words(&mut operands)?;
    let seats = match site.seating {
        Seating::Alone => {
            let mut results = Payload::new();
            perform(site, handle, &[operands], slice::from_mut(&mut results))?;
            return Ok(Progress::Done(results));
        }
        Seating::Copies(count) => count,
        Seating::Beside | Seating::Spanning => site.devices.unwrap_or(1),
    };
    let [seat] = take_words(&mut operands)?;
    let occasion = Occasion { run: run()?, site: key, handle };
    let (seat, seats) = match site.seating {
        Seating::Spanning => seat_here(site, handle, seat as usize)
            .inspect_err(|error| meeting::call_off(occasion.run, error))?,
        _ => (seat as usize, seats),
    };
    meeting::arrive(occasion, seat, seats, operands, |operands| {
        let distinct = if matches!(site.seating, Seating::Copies(_)) { 1 } else { seats };
        let mut results = vec![Payload::new(); distinct];
        perform(site, handle, &operands[..distinct], &mut results)?;
        results.resize(seats, results[0].clone());
        Ok(results)
    })
}

/// The seat of the call's device with this index among those of this process, and their number.
fn seat_here(site: &Site, handle: Handle, index: usize) -> Result<(usize, usize)> {
    let view = objects::find(handle)?;
    site.admit(&view)?;
    let part = view.part.as_deref().unwrap_or_default();
    let seat = part.binary_search(&index).map_err(|_| {
        invalid(format!(
            "the function and the handle differ in their devices: they have the one at index \
             {index} in different processes"
        ))
    })?;
    Ok((seat, part.len()))
}

/// Makes the call. There is one payload with whole arrays, or one with each device's parts.
fn perform(
    site: &Site,
    handle: Handle,
    operands: &[Payload],
    results: &mut [Payload],
) -> Result<()> {
    let view = objects::find(handle)?;
    site.admit(&view)?;
    let method = view.methods.get(site.method).ok_or_else(|| malformed("attributes"))?;
    let arguments = arguments::build(site, &view, method.signature(), operands)?;
    let call = match promises(site, &view)? {
        Some(promises) => method.specialize(promises)?.call_value(arguments),
        None => method.call_value(arguments),
    };
    results::unpack(site, &view, method.signature(), &call.wait()?, results)
}

/// Has each host check its shards of the result against what XLA has room for.
fn promises(site: &Site, view: &View) -> Result<Option<Specialization>> {
    let specs = site.results.iter().filter_map(|port| port.spec(&view.devices).transpose());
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
