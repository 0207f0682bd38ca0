//! Hosts in other processes.
//!
//! `dial` makes a connection, and `receiver` reads it. `link` carries messages over one connection
//! after another, and `components` remembers what each new one must load. This module connects a
//! cluster's hosts side by side.

mod components;
mod dial;
mod inherited;
mod link;
mod receiver;
mod sharing;
#[cfg(test)]
mod tests;
mod tls;

use std::time::{Duration, Instant};

use alongside_arrays::Device;
use alongside_protocol::sync::{Mutex, PerProcess};
use alongside_protocol::{ErrorKind, Fault, OutputSink, Token, Version};
use alongside_transport::{Address, Lease};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinSet;

use self::dial::{Connection, Dialer};
use self::link::RemoteLink;
pub(crate) use self::receiver::BackgroundReading;
pub(crate) use self::tls::Trust;
use crate::cluster::Peer;
use crate::{Error, Result};

/// How to reach hosts.
pub(crate) struct Settings {
    pub(crate) token: Option<String>,
    pub(crate) lease: Option<Duration>,
    pub(crate) patience: Duration,
    pub(crate) trust: Trust,
    /// The newest version of the protocol to offer.
    pub(crate) newest: Version,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            token: None,
            lease: None,
            patience: Duration::from_secs(30),
            trust: Trust::System,
            newest: Version::NEWEST,
        }
    }
}

/// Connects to all `addresses`, and numbers their devices in that order.
pub(crate) async fn connect(
    addresses: Vec<String>,
    settings: Settings,
    output: OutputSink,
) -> Result<Vec<Peer>> {
    let addresses =
        addresses.iter().map(|text| text.parse()).collect::<Result<Vec<Address>, _>>()?;
    let token = settings
        .token
        .as_deref()
        .map_or_else(Token::from_environment, |text| Token::new(text).map(Some))?;
    let lease = settings.lease.map(Lease::new).transpose().map_err(Fault::from)?;
    let uses_tls =
        addresses.iter().any(|address| matches!(address, Address::Tcp { tls: true, .. }));
    let tls = uses_tls.then(|| settings.trust.connector()).transpose()?;
    check_distinct(&addresses, addresses.iter())?;

    let (runtime, patience) = (runtime()?, settings.patience);
    let (mut dialing, started) = (JoinSet::new(), Instant::now());
    for (nth, address) in addresses.iter().enumerate() {
        let dialer = Dialer {
            address: address.clone(),
            token: token.clone(),
            lease,
            tls: tls.clone(),
            newest: settings.newest,
        };
        let dial = async move { (nth, dialer.dial_until(patience).await, dialer) };
        dialing.spawn_on(dial, &runtime);
    }
    let mut made: Vec<(usize, Dialer, Connection)> = Vec::new();
    let mut missing = Vec::new();
    while let Some(dialed) = dialing.join_next().await {
        match dialed.map_err(|error| Error::new(ErrorKind::HostLost, error.to_string()))? {
            (nth, Ok(connection), dialer) => made.push((nth, dialer, connection)),
            (_, Err(fault), _) if started.elapsed() < patience => return Err(fault.into()),
            // The others' time is up too, so it costs little to learn of all that are missing.
            (nth, Err(fault), _) => missing.push((nth, fault)),
        }
    }
    check_none_missing(&addresses, missing)?;
    made.sort_by_key(|(nth, ..)| *nth);
    check_distinct(&addresses, made.iter().map(|(.., connection)| connection.welcome.host))?;

    let mut first_device = 0_u32;
    let peer = |(_, dialer, connection): (usize, Dialer, Connection)| {
        let (gpus, limits) = (connection.welcome.devices.clone(), connection.welcome.limits);
        let first = Device::new(first_device);
        first_device = first_device.saturating_add(u32::try_from(gpus.len()).unwrap_or(u32::MAX));
        let address = Some(dialer.address.to_string());
        Peer {
            link: Box::new(RemoteLink::open(&runtime, dialer, connection, first, output.clone())),
            address,
            gpus,
            limits,
        }
    };
    Ok(made.into_iter().map(peer).collect())
}

/// Fails with the cause for the first of the `missing`, and the addresses of the next few.
fn check_none_missing(addresses: &[Address], mut missing: Vec<(usize, Fault)>) -> Result<()> {
    const NAMED: usize = 8;
    missing.sort_by_key(|(nth, _)| *nth);
    let Some(((_, first), others)) = missing.split_first() else { return Ok(()) };
    let named = others.iter().take(NAMED).map(|(nth, _)| addresses[*nth].to_string());
    let named = named.collect::<Vec<_>>().join(", ");
    let rest = match others.len() {
        0 => String::new(),
        1..=NAMED => format!("; nor to {named}"),
        count => format!("; nor to {named} and {} more", count - NAMED),
    };
    Err(Error::new(first.kind, format!("{}{rest}", first.message)))
}

fn check_distinct<T: PartialEq>(
    addresses: &[Address],
    identities: impl Iterator<Item = T>,
) -> Result<()> {
    let identities: Vec<_> = identities.collect();
    for (later, identity) in identities.iter().enumerate() {
        if let Some(earlier) = identities[..later].iter().position(|other| other == identity) {
            let (earlier, later) = (&addresses[earlier], &addresses[later]);
            return Err(Error::invalid(format!(
                "the same host is named twice, as {earlier} and as {later}"
            )));
        }
    }
    Ok(())
}

/// The threads that keep every connection of this process, whatever the user's threads are doing.
fn runtime() -> Result<Handle> {
    static RUNTIME: PerProcess<Mutex<Option<Runtime>>> = PerProcess::new();
    let mut known = RUNTIME.get().lock();
    if let Some(runtime) = &*known {
        return Ok(runtime.handle().clone());
    }
    let built = Builder::new_multi_thread()
        .worker_threads(2)
        .thread_name("alongside-link")
        .enable_all()
        .build();
    let runtime = built
        .map_err(|error| Error::new(ErrorKind::Limit, format!("cannot start a thread: {error}")))?;
    Ok(known.insert(runtime).handle().clone())
}
