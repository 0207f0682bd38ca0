//! A cluster under test.

use std::ops::Deref;
use std::sync::Arc;

use alongside::{Builder, Cluster, Component, Device, OutputLine, Usage};
use alongside_host::{Config, Host, Server, ServerConfig};
use alongside_protocol::{Token, Version};
use alongside_transport::Address;
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::{cache_directory, eventually, fixture};

/// A [`Cluster`], and all that its guests have printed.
///
/// `ALONGSIDE_TEST_HOST` chooses how its host is reached: `embedded`, which is the default, `unix`,
/// `tcp`, or `old` for a host that speaks only the oldest version of the protocol. So one suite holds
/// them all to the same promises.
#[derive(Debug)]
pub struct Rig {
    cluster: Cluster,
    output: Arc<Mutex<Vec<OutputLine>>>,
    _server: Option<(Server, TempDir)>,
}

impl Rig {
    /// A cluster with the default limits.
    pub fn new(devices: usize) -> Self {
        Self::configured(devices, |_| {})
    }

    /// A cluster whose host has other settings.
    pub fn configured(devices: usize, configure: impl FnOnce(&mut Config)) -> Self {
        let mut config = Config::new(devices);
        config.cache_directory = Some(cache_directory());
        configure(&mut config);
        let output = Arc::<Mutex<Vec<_>>>::default();
        let lines = output.clone();
        let builder = Cluster::builder().on_output(move |line| lines.lock().push(line));
        let (cluster, server) = match std::env::var("ALONGSIDE_TEST_HOST").as_deref() {
            Ok("embedded") | Err(_) => (embedded(builder, config), None),
            Ok(kind) => {
                let server = serve(kind, config);
                let connected = builder.token(TOKEN).connect([server.0.address().to_string()]);
                (connected.expect("the host admits its controller"), Some(server))
            }
        };
        Self { cluster, output, _server: server }
    }

    /// Loads a guest from tests/fixtures.
    pub fn guest(&self, name: &str) -> Component {
        self.load(fixture(name)).expect("a fixture loads")
    }

    /// The devices with these ids.
    pub fn pick(&self, ids: &[u32]) -> Vec<Device> {
        ids.iter().map(|id| self.device(*id).expect("the cluster has this device")).collect()
    }

    /// Every line so far, in the order that they arrived.
    pub fn output(&self) -> Vec<OutputLine> {
        self.output.lock().clone()
    }

    /// The id of the device each time that exactly this line was printed, sorted.
    pub fn printed(&self, text: &str) -> Vec<u32> {
        let lines = self.output.lock();
        let mut ids: Vec<_> =
            lines.iter().filter(|it| it.text == text).map(|it| it.device.id()).collect();
        ids.sort_unstable();
        ids
    }

    /// Waits until the controller and its hosts hold nothing at all.
    #[track_caller]
    pub fn assert_empties(&self) {
        eventually("every table was empty", || self.usage().is_ok_and(|it| it == Usage::default()));
    }
}

const TOKEN: &str = "the rig's token";

fn serve(kind: &str, config: Config) -> (Server, TempDir) {
    let directory = TempDir::new().expect("a temporary directory can be made");
    let listen = match kind {
        "unix" | "old" => Address::Unix(directory.path().join("host.sock")),
        "tcp" => Address::Tcp { host: "127.0.0.1".into(), port: 0, tls: false },
        other => panic!("ALONGSIDE_TEST_HOST is {other:?}, and not embedded, unix, tcp or old"),
    };
    let settings = ServerConfig {
        listen: Some(listen),
        token: Token::new(TOKEN).ok(),
        max_protocol_version: if kind == "old" { Version::OLDEST } else { Version::NEWEST },
        ..ServerConfig::default()
    };
    let server = Host::new(config).and_then(|host| Server::start(host, settings));
    (server.expect("a host starts"), directory)
}

fn embedded(builder: Builder, config: Config) -> Cluster {
    let Config { devices, limits, cache_directory, allowed, .. } = config;
    let allowed = allowed.unwrap_or_default();
    let builder = allowed.read.into_iter().fold(builder, Builder::allow_read);
    let builder = allowed.write.into_iter().fold(builder, Builder::allow_write);
    builder
        .cache_directory(cache_directory)
        .max_instances(limits.instances)
        .max_guest_memory_bytes(limits.guest_memory_bytes)
        .max_array_memory_bytes(limits.array_memory_bytes)
        .max_component_bytes(limits.component_bytes)
        .max_message_bytes(limits.message_bytes)
        .max_list_items(limits.list_items)
        .max_nesting(limits.nesting)
        .local(devices)
        .expect("an embedded host starts")
}

impl Deref for Rig {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}
