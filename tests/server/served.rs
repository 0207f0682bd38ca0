//! A host under test, and the proof that it still serves.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{panic, thread};

use alongside::{Builder, Cluster, Tensor};
use alongside_host::{Config, Host, Server, ServerConfig};
use alongside_protocol::{Census, Token};
use alongside_transport::Address;
use tempfile::TempDir;
use testkit::{cache_directory, eventually, fixture};

pub(crate) const TOKEN: &str = "open sesame";

/// A runtime catches its tasks' panics, so a host can survive one that a test should not.
static PANICKED: AtomicBool = AtomicBool::new(false);

pub(crate) struct Served {
    pub(crate) server: Server,
    pub(crate) host: Host,
    _directory: Option<TempDir>,
}

impl Served {
    /// Two devices on loopback.
    pub(crate) fn tcp() -> Self {
        Self::new(Config::new(2), ServerConfig::default())
    }

    /// Two devices on a Unix socket.
    pub(crate) fn unix() -> Self {
        let directory = TempDir::new().unwrap();
        let listen = Some(Address::Unix(directory.path().join("host.sock")));
        let served = Self::new(Config::new(2), ServerConfig { listen, ..ServerConfig::default() });
        Self { _directory: Some(directory), ..served }
    }

    /// On loopback unless `settings` says otherwise, with a lease that no test outlasts.
    pub(crate) fn new(config: Config, settings: ServerConfig) -> Self {
        watch_for_panics();
        let tls = settings.certificate.is_some();
        let loopback = Address::Tcp { host: "127.0.0.1".into(), port: 0, tls };
        let settings = ServerConfig {
            listen: settings.listen.or(Some(loopback)),
            token: Token::new(TOKEN).ok(),
            lease: Duration::from_secs(600),
            ..settings
        };
        let host =
            Host::new(Config { cache_directory: Some(cache_directory()), ..config }).unwrap();
        Self { server: Server::start(host.clone(), settings).unwrap(), host, _directory: None }
    }

    pub(crate) fn address(&self) -> String {
        self.server.address().to_string()
    }

    pub(crate) fn connect(&self) -> Cluster {
        controller().connect([self.address()]).unwrap()
    }

    /// A new controller gets its calls answered.
    pub(crate) fn assert_serves(&self) {
        assert_works(&self.connect(), 64 << 10);
    }

    /// It serves, holds nothing for those that have left, and has never panicked.
    pub(crate) fn assert_unharmed(&self) {
        self.assert_serves();
        eventually("every table was empty", || self.host.census() == Census::default());
        assert!(!PANICKED.load(SeqCst), "one of a host's threads panicked");
    }
}

pub(crate) fn controller() -> Builder {
    Cluster::builder().token(TOKEN)
}

/// Makes calls, and sends an array of this size there and back.
pub(crate) fn assert_works(cluster: &Cluster, array_bytes: usize) {
    let class = cluster.load(fixture("counter")).unwrap().class("counter").unwrap();
    let counter = class.create((5,)).unwrap().on(cluster.devices());
    assert_eq!(counter.call::<Vec<i32>>("add", (1,)).wait().unwrap(), [6, 6]);
    let sent = pattern(array_bytes);
    assert!(cluster.put(&sent, cluster.devices()).unwrap().read().unwrap() == sent);
}

/// Bytes whose period is a prime, so that a chunk out of place would show.
pub(crate) fn pattern(count: usize) -> Tensor {
    let period: Vec<u8> = (0..251).collect();
    Tensor::from_slice(&[count], &period.repeat(count.div_ceil(period.len()))[..count]).unwrap()
}

fn watch_for_panics() {
    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let ours = thread::current().name().is_some_and(|name| name.starts_with("alongside-"));
            PANICKED.fetch_or(ours, SeqCst);
            report(info);
        }));
    });
}
