//! Sending one message to each host of some devices, and collecting their answers.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use alongside_arrays::Device;
use alongside_protocol::{ErrorKind, Fault, Notice, Outcome, Reply, Request, Response, abandoned};
use alongside_transport::spin;
use smallvec::SmallVec;
use tokio::sync::oneshot;

use super::Hosts;
use crate::Result;
use crate::link::ReadyWork;
use crate::trace;

/// The positions, in some list of devices, of those that one host serves.
type Positions = SmallVec<[usize; 8]>;

/// Reads one host's answer as a result for each device that it was asked about.
type Unpack<T> = fn(Response) -> Result<Vec<Result<T, Fault>>, Response>;

impl Hosts {
    /// Sends one request to each host that serves any of `devices`, and gives `done` a result for
    /// each device, in their order. Those of other processes get none.
    pub(crate) fn scatter<T: Send + 'static>(
        &self,
        devices: &[Device],
        mut request: impl FnMut(&[usize]) -> Request,
        unpack: Unpack<T>,
        done: impl FnOnce(Vec<Result<T, Fault>>) + Send + 'static,
    ) -> Option<ReadyWork> {
        let groups = self.group_by_host(devices);
        if let [(host, positions)] = &groups[..] {
            let (count, counters) = (positions.len(), self.counters.clone());
            let reply = Reply::new(move |response: Response| {
                counters.received(response.tensor_bytes());
                done(per_device(response, count, unpack));
            });
            return self.send(*host, request(positions), reply);
        }
        let requests = groups.iter().map(|(host, positions)| (*host, request(positions))).collect();
        self.fan_out(requests, move |responses| {
            let mut results = Vec::new();
            for ((_, positions), response) in groups.into_iter().zip(responses) {
                results.extend(
                    per_device(response, positions.len(), unpack).into_iter().zip(positions),
                );
            }
            results.sort_by_key(|(_, position)| *position);
            done(results.into_iter().map(|(result, _)| result).collect());
        });
        None
    }

    /// As [`Self::scatter`], for a caller that waits.
    pub(crate) async fn ask<T: Send + 'static>(
        &self,
        devices: &[Device],
        request: impl FnMut(&[usize]) -> Request,
        unpack: Unpack<T>,
    ) -> Result<Vec<Result<T, Fault>>> {
        self.check_open()?;
        let (answer, answered) = oneshot::channel();
        self.scatter(devices, request, unpack, |results| _ = answer.send(results));
        Ok(self.wait_for(devices, answered).await.map_or_else(|_| abandoned(), Ok)?)
    }

    /// Sends the same request to every host.
    pub(crate) async fn ask_all(&self, request: Request) -> Result<Vec<Response>> {
        self.check_open()?;
        let (answer, answered) = oneshot::channel();
        self.broadcast(&request, |responses| _ = answer.send(responses));
        Ok(self.wait_for(&self.devices, answered).await.map_or_else(|_| abandoned(), Ok)?)
    }

    /// Waits for what the hosts of `devices` will answer. A thread that spins for it reads their
    /// connections itself, which saves waking their background threads.
    pub(crate) async fn wait_for<T>(
        &self,
        devices: &[Device],
        answer: impl Future<Output = T>,
    ) -> T {
        let (mut answer, mut hosts, mut reading) = (pin!(answer), None, None);
        poll_fn(|context| {
            let polled = answer.as_mut().poll(context);
            if polled.is_ready() || !self.process.is_current() {
                return polled;
            }
            let hosts = hosts.get_or_insert_with(|| self.group_by_host(devices));
            let links = hosts.iter().map(|(host, _)| &self.peers[*host].link);
            if !spin::is_no_wake(context) {
                reading.get_or_insert_with(|| {
                    links.filter_map(|link| link.read_in_background()).collect::<Vec<_>>()
                });
                return Poll::Pending;
            }
            links.for_each(|link| link.poll_answers());
            answer.as_mut().poll(context)
        })
        .await
    }

    /// Sends a notice to each host that serves any of `devices`. It never fails or blocks.
    pub(crate) fn notify(&self, devices: &[Device], notice: impl Fn(Vec<Device>) -> Notice) {
        if !self.process.is_current() {
            return;
        }
        for (host, positions) in self.group_by_host(devices) {
            self.counters.sent(0);
            self.peers[host].link.notify(notice(pick(devices, &positions)));
        }
    }

    /// Sends the same request to every host, and gives `done` their answers in order.
    pub(super) fn broadcast(
        &self,
        request: &Request,
        done: impl FnOnce(Vec<Response>) + Send + 'static,
    ) {
        self.fan_out((0..self.peers.len()).map(|host| (host, request.clone())).collect(), done);
    }

    fn group_by_host(&self, devices: &[Device]) -> SmallVec<[(usize, Positions); 1]> {
        let mut groups = SmallVec::<[(usize, Positions); 1]>::new();
        for (position, device) in devices.iter().enumerate() {
            let Some((host, _)) = self.host_of[device.id() as usize] else { continue };
            match groups.binary_search_by_key(&host, |(host, _)| *host) {
                Ok(group) => groups[group].1.push(position),
                Err(group) => groups.insert(group, (host, smallvec::smallvec![position])),
            }
        }
        groups
    }

    fn fan_out(
        &self,
        requests: Vec<(usize, Request)>,
        done: impl FnOnce(Vec<Response>) + Send + 'static,
    ) {
        let counters = self.counters.clone();
        let replies = Reply::gather(requests.len(), move |responses: Vec<Response>| {
            responses.iter().for_each(|response| counters.received(response.tensor_bytes()));
            done(responses);
        });
        for ((host, request), reply) in requests.into_iter().zip(replies) {
            self.send(host, request, reply);
        }
    }

    fn send(&self, host: usize, request: Request, reply: Reply) -> Option<ReadyWork> {
        self.counters.sent(request.tensor_bytes());
        if trace::is_on() {
            let (request, reply) = trace::record(self.id, host, &self.peers[host], request, reply);
            return self.peers[host].link.request(request, reply);
        }
        self.peers[host].link.request(request, reply)
    }
}

/// The devices at these positions.
pub(crate) fn pick(devices: &[Device], positions: &[usize]) -> Vec<Device> {
    positions.iter().map(|position| devices[*position]).collect()
}

/// The [`Unpack`] for requests that are answered with outcomes.
pub(crate) fn outcomes(response: Response) -> Result<Vec<Outcome>, Response> {
    match response {
        Response::Outcomes(outcomes) => Ok(outcomes),
        other => Err(other),
    }
}

/// The failure in a response that is not of the kind that was asked for.
pub(crate) fn failure(response: Response) -> Fault {
    match response {
        Response::Failed(fault) => fault,
        _ => {
            Fault::new(ErrorKind::HostLost, "the host's answer does not fit the request").started()
        }
    }
}

fn per_device<T>(response: Response, count: usize, unpack: Unpack<T>) -> Vec<Result<T, Fault>> {
    let fault = match unpack(response) {
        Ok(results) if results.len() == count => return results,
        Ok(_) => failure(Response::Done),
        Err(other) => failure(other),
    };
    (0..count).map(|_| Err(fault.clone())).collect()
}
