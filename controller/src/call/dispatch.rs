//! Sending a call: one message to each of its hosts.

use std::sync::Arc;

use alongside_protocol::{
    self as protocol, Arguments, ArrayId, Blueprint, CallId, Outcome, Request, Target,
};

use super::landing::{Flight, Promised};
use super::pending::Pending;
use super::room::Share;
use super::route::Prepared;
use crate::Result;
use crate::cluster::next_id;
use crate::hosts::outcomes;
use crate::link::ReadyWork;

/// Result tensors smaller than this come back with the reply, so that reading them needs no second trip.
const RIDE_ALONG_BYTES: usize = 32 << 10;

impl Prepared {
    pub(super) async fn dispatch<T>(self) -> Result<(Pending<T>, Option<ReadyWork>)> {
        let signature = self.signature.clone();
        let blame = |error: crate::Error| error.calling(&signature);
        self.resident.cluster().hosts.check_open().map_err(blame)?;
        let (resident, size_bytes) = (&self.resident, self.arguments.size_bytes());
        let share =
            [resident.room.take(size_bytes).await, resident.cluster().room.take(size_bytes).await];
        self.send(share).map_err(blame)
    }

    fn send<T>(self, share: Share) -> Result<(Pending<T>, Option<ReadyWork>)> {
        let Self { resident, signature, arguments, on, part, promised: specs } = self;
        let cluster = resident.cluster();
        let place = resident.next_place(&on.devices, part.as_ref(), signature.saves())?;
        let id = CallId(next_id());
        let promised = specs
            .as_deref()
            .map(|specs| Promised::new(cluster, specs, |nth| ArrayId::Result(id, nth)));
        let flight = Flight::new(id, &resident, signature, on, part, &arguments);

        let request = |positions: &[usize]| {
            let targets: Vec<_> =
                positions.iter().map(|position| place.targets[*position]).collect();
            let everywhere = targets.len() == flight.on.devices.len();
            let blueprint = place
                .blueprint
                .as_ref()
                .filter(|_| targets.iter().any(|it| it.construct.is_some()));
            let blueprint = blueprint.map(|it| Blueprint {
                arguments: narrowed(&it.arguments, everywhere, &targets, |it| {
                    Some(it.construct?.index)
                }),
                ..it.clone()
            });
            Request::Call(protocol::Call {
                id,
                uid: resident.uid,
                blueprint: blueprint.map(Arc::new),
                function: flight.signature.index,
                arguments: narrowed(&arguments.wire, everywhere, &targets, |it| {
                    Some(it.rank.index)
                }),
                targets,
                promised: specs.clone(),
                // What is promised is likely to be passed on, and never read.
                ride_along_bytes: if specs.is_some() { 0 } else { RIDE_ALONG_BYTES },
            })
        };
        let pending = Pending::new(flight.clone(), promised.as_ref().map(|it| it.arrays.clone()));
        let (landing, alive) = (flight.clone(), resident.clone());
        let done = move |outcomes: Vec<Outcome>| {
            for (device, outcome) in landing.here().iter().zip(&outcomes) {
                if outcome.as_ref().is_err_and(|fault| fault.poisoned) {
                    alive.cluster().registry.report(alive.uid, *device, id);
                }
            }
            // Let go first, so that the caller's handle is the last one by the time that it wakes.
            drop((alive, share));
            landing.land(outcomes, promised);
        };
        let turn = cluster.hosts.scatter(flight.here(), request, outcomes, done);
        Ok((pending, turn))
    }
}

/// The arguments without other hosts' `per_device` values.
fn narrowed(
    arguments: &Arc<Arguments>,
    everywhere: bool,
    targets: &[Target],
    index: impl Fn(&Target) -> Option<usize>,
) -> Arc<Arguments> {
    if everywhere || !arguments.is_per_device() {
        return arguments.clone();
    }
    Arc::new(
        arguments.narrowed(&|wanted| targets.iter().any(|target| index(target) == Some(wanted))),
    )
}
