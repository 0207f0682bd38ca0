//! Sending a call: one message to each of its hosts.

use std::sync::Arc;

use alongside_protocol::{
    self as protocol, Arguments, ArrayId, Blueprint, CallId, ErrorKind, Outcome, Progress, Request,
    Target,
};

use super::completion::{Promised, SentCall};
use super::limiter::Permits;
use super::pending::Pending;
use super::prepare::PreparedCall;
use crate::Result;
use crate::cluster::{next_id, outcomes};
use crate::link::ReadyWork;
use crate::trace;

/// Result tensors smaller than this come back with the reply, so that reading them needs no second trip.
const RIDE_ALONG_BYTES: usize = 32 << 10;

impl PreparedCall {
    pub(super) async fn dispatch<T>(self) -> Result<(Pending<T>, Option<ReadyWork>)> {
        self.object.cluster().hosts.check_open().map_err(|error| error.calling(&self.signature))?;
        let permits = Permits::acquire(&self.object, self.arguments.size_bytes()).await;
        self.send(permits)
    }

    fn send<T>(self, permits: Permits) -> Result<(Pending<T>, Option<ReadyWork>)> {
        let Self { object, signature, arguments, on, part, promised: specs, fork } = self;
        let cluster = object.cluster();
        let copying = fork.as_ref().map(|_| "fork").or(signature.saves().then_some("snapshot"));
        let order = object
            .next_in_order(&on.devices, part.as_ref(), copying)
            .map_err(|error| error.calling(&signature))?;
        if let Some(child) = &fork {
            cluster.registry.record_present(child.uid, part.as_ref().unwrap_or(&on.devices));
        }
        let id = CallId(next_id());
        if trace::is_on() {
            trace::name_call(id, &signature, object.constructor.as_deref());
        }
        let promised = specs
            .as_deref()
            .map(|specs| Promised::new(cluster, specs, |nth| ArrayId::Result(id, nth)));
        let sent = SentCall::new(id, &object, signature, on, part, &arguments);

        let request = |positions: &[usize]| {
            let targets: Vec<_> =
                positions.iter().map(|position| order.targets[*position]).collect();
            let everywhere = targets.len() == sent.on.devices.len();
            let blueprint = order
                .blueprint
                .as_ref()
                .filter(|_| targets.iter().any(|target| target.construct.is_some()));
            let blueprint = blueprint.map(|blueprint| Blueprint {
                arguments: narrowed(&blueprint.arguments, everywhere, &targets, |target| {
                    Some(target.construct?.index)
                }),
                ..blueprint.clone()
            });
            Request::Call(protocol::Call {
                id,
                uid: object.uid,
                blueprint: blueprint.map(Arc::new),
                function: sent.signature.index,
                arguments: narrowed(&arguments.wire, everywhere, &targets, |target| {
                    Some(target.rank.index)
                }),
                targets,
                promised: specs.clone(),
                // What is promised is likely to be passed on, and never read.
                ride_along_bytes: if specs.is_some() { 0 } else { RIDE_ALONG_BYTES },
                fork: fork.as_ref().map(|child| child.uid),
            })
        };
        let pending =
            Pending::new(sent.clone(), promised.as_ref().map(|promised| promised.arrays.clone()));
        let completing = sent.clone();
        let done = move |outcomes: Vec<Outcome>| {
            let alive = &permits.object;
            for (device, outcome) in completing.here().iter().zip(&outcomes) {
                let Err(fault) = outcome else { continue };
                let registry = &alive.cluster().registry;
                if fault.poisoned {
                    registry.report(alive.uid, *device, id);
                } else if (fault.kind, fault.progress) == (ErrorKind::Limit, Progress::NeverStarted)
                    && alive.keeps_blueprint()
                {
                    registry.refused(alive.uid, *device);
                }
            }
            // Let go first, so that the caller's handle is the last one by the time that it wakes.
            drop(permits);
            completing.complete(outcomes, promised);
        };
        let work = cluster.hosts.scatter(sent.here(), request, outcomes, done);
        Ok((pending, work))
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
