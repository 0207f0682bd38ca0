//! A cluster's hosts: which serves which device, and one message to each.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::Poll;

use alongside_arrays::{Device, DeviceList};
use alongside_protocol::{
    ErrorKind, Fault, Gpu, Limits, Notice, Outcome, Reply, Request, Response, Version,
};
use alongside_transport::spin;
use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::sync::{SetOnce, oneshot};

use crate::fork::Process;
use crate::link::{Link, ReadyWork};
use crate::usage::Counters;
use crate::{Error, Result, exit};

/// One host, as its link found it.
pub(crate) struct Peer {
    pub(crate) link: Box<dyn Link>,
    /// Where it listens, unless it is embedded.
    pub(crate) address: Option<String>,
    /// Each of its devices, with the GPU that it is beside.
    pub(crate) gpus: Vec<Option<Gpu>>,
    pub(crate) limits: Limits,
}

pub(crate) struct Hosts {
    peers: Vec<Peer>,
    /// For each device, the index of its host in `peers`, and its own index there. One that
    /// another process of the job runs has none.
    host_of: Vec<Option<(usize, usize)>>,
    has_foreign: bool,
    pub(crate) devices: DeviceList,
    /// What all of the hosts allow.
    pub(crate) limits: Limits,
    pub(crate) counters: Arc<Counters>,
    pub(crate) process: Process,
    closing: AtomicBool,
    closed: SetOnce<()>,
}

/// The positions, in some list of devices, of those that one host serves.
pub(crate) type Positions = SmallVec<[usize; 8]>;

/// Reads one host's answer as a result for each device that it was asked about.
pub(crate) type Unpack<T> = fn(Response) -> Result<Vec<Result<T, Fault>>, Response>;

impl Hosts {
    /// Numbers the peers' devices in order, leaving out the ids of `foreign` ones.
    pub(crate) fn new(peers: Vec<Peer>, foreign: &BTreeSet<Device>) -> Result<Arc<Self>> {
        let limits = peers.iter().map(|peer| peer.limits).reduce(Limits::min);
        let limits = limits.ok_or_else(|| Error::invalid("a cluster needs at least one host"))?;
        let mut served = peers
            .iter()
            .enumerate()
            .flat_map(|(host, peer)| (0..peer.gpus.len()).map(move |nth| (host, nth)));
        let count = served.clone().count() + foreign.len();
        let host = |device| if foreign.contains(&device) { None } else { served.next() };
        let host_of: Vec<_> = (0..).map(Device::new).take(count).map(host).collect();
        let hosts = Arc::new(Self {
            devices: DeviceList::new((0..).map(Device::new).take(host_of.len()))?,
            peers,
            host_of,
            has_foreign: !foreign.is_empty(),
            limits,
            counters: Arc::default(),
            process: Process::current(),
            closing: AtomicBool::new(false),
            closed: SetOnce::new(),
        });
        exit::opened(&hosts);
        Ok(hosts)
    }

    /// The newest version of the protocol that all of them speak.
    pub(crate) fn version(&self) -> Version {
        self.peers.iter().map(|peer| peer.link.version()).fold(Version::NEWEST, Ord::min)
    }

    /// A device's host, and its GPU.
    pub(crate) fn locate(&self, device: Device) -> Option<(&Peer, Option<&Gpu>)> {
        let (host, nth) = (*self.host_of.get(device.id() as usize)?)?;
        Some((&self.peers[host], self.peers[host].gpus[nth].as_ref()))
    }

    pub(crate) fn can_address(&self, device: Device) -> bool {
        matches!(self.host_of.get(device.id() as usize), Some(Some(_)))
    }

    /// Those of `devices` that this process runs, in their order.
    pub(crate) fn addressable(&self, devices: &[Device]) -> Vec<Device> {
        devices.iter().copied().filter(|device| self.can_address(*device)).collect()
    }

    /// This process's part of a call on `devices`, unless that is all of it.
    pub(crate) fn part_of(&self, devices: &DeviceList) -> Result<Option<DeviceList>> {
        if !self.has_foreign || devices.iter().all(|device| self.can_address(*device)) {
            return Ok(None);
        }
        let own = self.addressable(devices);
        if own.is_empty() {
            let own: Vec<_> = self.addressable(&self.devices).iter().map(|it| it.id()).collect();
            return Err(Error::invalid(format!(
                "this process can address none of the devices {devices}: its own are {own:?}"
            ))
            .help("make the call only in the processes that run those devices"));
        }
        Ok(Some(DeviceList::new(own)?))
    }

    /// Fails in a forked child, which has none of the threads that would answer it.
    pub(crate) fn check_process(&self) -> Result<()> {
        self.process.check()
    }

    /// Fails unless requests can be sent.
    pub(crate) fn check_open(&self) -> Result<()> {
        self.check_process()?;
        match self.closing.load(SeqCst) {
            true => Err(Error::new(ErrorKind::Deleted, "the cluster is closed")),
            false => Ok(()),
        }
    }

    /// Fails unless all of these devices are this cluster's.
    pub(crate) fn check_devices(&self, devices: &[Device]) -> Result<()> {
        let count = self.host_of.len();
        match devices.iter().find(|device| device.id() as usize >= count) {
            Some(unknown) => Err(Error::invalid(format!(
                "there is no device {unknown}: the cluster's devices are numbered from 0 to {}",
                count - 1
            ))),
            None => Ok(()),
        }
    }

    /// Sends one request to each host that serves any of `devices`, and gives `done` a result for
    /// each device, in their order. Those of other processes get none.
    pub(crate) fn scatter<T: Send + 'static>(
        &self,
        devices: &[Device],
        mut request: impl FnMut(&[usize]) -> Request,
        unpack: Unpack<T>,
        done: impl FnOnce(Vec<Result<T, Fault>>) + Send + 'static,
    ) -> Option<ReadyWork> {
        let shares = self.share_out(devices);
        if let [(host, positions)] = &shares[..] {
            let count = positions.len();
            let respond = move |response| done(per_device(response, count, unpack));
            return self.send(*host, request(positions), respond);
        }
        let requests = shares.iter().map(|(host, positions)| (*host, request(positions))).collect();
        self.fan_out(requests, move |responses| {
            let mut results = Vec::new();
            for ((_, positions), response) in shares.into_iter().zip(responses) {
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
        self.attend(devices, answered).await.map_err(|_| unanswered().into())
    }

    /// Sends the same request to every host.
    pub(crate) async fn ask_all(&self, request: Request) -> Result<Vec<Response>> {
        self.check_open()?;
        let (answer, answered) = oneshot::channel();
        self.fan_out(self.to_all(&request), |responses| _ = answer.send(responses));
        self.attend(&self.devices, answered).await.map_err(|_| unanswered().into())
    }

    /// Waits for what the hosts of `devices` will answer. A thread that spins for it reads their
    /// connections itself, which saves waking the threads that keep them.
    pub(crate) async fn attend<T>(&self, devices: &[Device], answer: impl Future<Output = T>) -> T {
        let (mut answer, mut hosts, mut reliances) = (pin!(answer), None, None);
        poll_fn(|context| {
            let polled = answer.as_mut().poll(context);
            if polled.is_ready() || !self.process.is_current() {
                return polled;
            }
            let hosts = hosts.get_or_insert_with(|| self.share_out(devices));
            let links = hosts.iter().map(|(host, _)| &self.peers[*host].link);
            if !spin::is_no_wake(context) {
                reliances
                    .get_or_insert_with(|| links.filter_map(|it| it.rely()).collect::<Vec<_>>());
                return Poll::Pending;
            }
            links.for_each(|link| link.glance());
            answer.as_mut().poll(context)
        })
        .await
    }

    /// Sends a notice to each host that serves any of `devices`. It never fails or blocks.
    pub(crate) fn notify(&self, devices: &[Device], notice: impl Fn(Vec<Device>) -> Notice) {
        if !self.process.is_current() {
            return;
        }
        for (host, positions) in self.share_out(devices) {
            self.counters.sent(0);
            self.peers[host].link.notify(notice(pick(devices, &positions)));
        }
    }

    pub(crate) fn start_closing(self: &Arc<Self>) {
        if !self.process.is_current() || self.closing.swap(true, SeqCst) {
            return;
        }
        let hosts = self.clone();
        self.fan_out(self.to_all(&Request::Close), move |_| {
            exit::closed(&hosts);
            _ = hosts.closed.set(());
        });
    }

    pub(crate) async fn closed(&self) {
        if self.process.is_current() {
            self.closed.wait().await;
        }
    }

    fn to_all(&self, request: &Request) -> Vec<(usize, Request)> {
        (0..self.peers.len()).map(|host| (host, request.clone())).collect()
    }

    fn share_out(&self, devices: &[Device]) -> SmallVec<[(usize, Positions); 1]> {
        let mut shares = SmallVec::<[(usize, Positions); 1]>::new();
        for (position, device) in devices.iter().enumerate() {
            let Some((host, _)) = self.host_of[device.id() as usize] else { continue };
            match shares.binary_search_by_key(&host, |(host, _)| *host) {
                Ok(share) => shares[share].1.push(position),
                Err(share) => shares.insert(share, (host, smallvec::smallvec![position])),
            }
        }
        shares
    }

    fn fan_out(
        &self,
        requests: Vec<(usize, Request)>,
        done: impl FnOnce(Vec<Response>) + Send + 'static,
    ) {
        let gathered = Arc::new(Gathered {
            responses: Mutex::new(vec![Response::Failed(unanswered()); requests.len()]),
            done: Mutex::new(Some(done)),
        });
        for (nth, (host, request)) in requests.into_iter().enumerate() {
            let gathered = gathered.clone();
            self.send(host, request, move |response| gathered.responses.lock()[nth] = response);
        }
    }

    fn send(
        &self,
        host: usize,
        request: Request,
        respond: impl FnOnce(Response) + Send + 'static,
    ) -> Option<ReadyWork> {
        let counters = self.counters.clone();
        counters.sent(request.tensor_bytes());
        let respond = move |response: Response| {
            counters.received(response.tensor_bytes());
            respond(response);
        };
        self.peers[host].link.request(request, Reply::new(respond))
    }
}

/// The responses of several hosts, which are handed on when the last responder lets go of them.
struct Gathered<F: FnOnce(Vec<Response>)> {
    responses: Mutex<Vec<Response>>,
    done: Mutex<Option<F>>,
}

impl<F: FnOnce(Vec<Response>)> Drop for Gathered<F> {
    fn drop(&mut self) {
        if let Some(done) = self.done.get_mut().take() {
            done(std::mem::take(self.responses.get_mut()));
        }
    }
}

pub(crate) fn pick(devices: &[Device], positions: &[usize]) -> Vec<Device> {
    positions.iter().map(|position| devices[*position]).collect()
}

/// The [`Unpack`] for calls and removals.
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

fn unanswered() -> Fault {
    Fault::new(ErrorKind::HostLost, "the host stopped without answering").started()
}

fn per_device<T>(response: Response, count: usize, unpack: Unpack<T>) -> Vec<Result<T, Fault>> {
    let fault = match unpack(response) {
        Ok(results) if results.len() == count => return results,
        Ok(_) => failure(Response::Done),
        Err(other) => failure(other),
    };
    (0..count).map(|_| Err(fault.clone())).collect()
}
