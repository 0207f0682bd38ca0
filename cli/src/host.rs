//! `alongside host`: this machine's devices, served until a signal comes.

mod log;

use std::path::PathBuf;
use std::time::Duration;

use alongside_host::{Allowed, Config, Server, ServerConfig, gpu};
use alongside_protocol::Version;
use alongside_transport::Address;
use anyhow::Result;
use clap::Args;
use tokio::runtime::Runtime;

use self::log::Logging;
use crate::devices::Devices;
use crate::interrupt::Interrupt;
use crate::limits::Limits;
use crate::status::Status;
use crate::{console, credentials, remote};

const EXAMPLES: &str = "\
Examples:
  Serve four devices to this user, on a Unix socket:
    alongside host --devices 4

  Serve a device for each GPU to other machines, and let objects read a corpus:
    alongside host --devices gpu --listen tls://0.0.0.0:7400 --token-file token \\
        --tls-cert cert.pem --tls-key key.pem --allow-read /data

Exit status: 0 after SIGTERM or SIGINT, 1 if it cannot listen, 2 for bad usage.";

/// Serve this machine's devices to controllers in other processes
///
/// Once it serves, it prints `listening on ADDRESS`. On SIGTERM or SIGINT, running calls get 5 s,
/// destructors run, and it exits. A second signal ends it at once.
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Host {
    /// unix:PATH, tcp://HOST:PORT or tls://HOST:PORT; port 0 takes any that is free [default: a Unix
    /// socket that only this user can open]
    #[arg(long, value_name = "ADDRESS", value_parser = remote::address)]
    listen: Option<Address>,

    /// How many devices to serve, or `gpu` for one beside each visible NVIDIA GPU
    #[arg(long, value_name = "N|gpu", default_value = "1")]
    devices: Devices,

    /// How long a controller may be silent before all that it owns is freed
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    #[arg(default_value = "30s")]
    lease: Duration,

    /// Answer /metrics and /health over HTTP, to anyone, at this HOST:PORT
    #[arg(long, value_name = "ADDRESS")]
    metrics: Option<String>,

    /// For tests: speak no later version of the protocol, as an older host would
    #[arg(long, value_name = "N", hide = true, value_parser = protocol_version)]
    max_protocol_version: Option<Version>,

    #[command(flatten)]
    security: Security,

    #[command(flatten)]
    logging: Logging,

    #[command(flatten)]
    limits: Limits,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Security")]
struct Security {
    /// Read the token that controllers must show from this file; TCP needs one [default:
    /// $ALONGSIDE_TOKEN]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// The certificate chain for a tls:// address, as PEM, with this host's own first
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// Allow tcp:// off loopback, where others on the network can read the token and all data
    #[arg(long)]
    insecure: bool,

    /// Let objects be given this directory or URL, or one beneath it, to read; can be repeated
    #[arg(long, value_name = "DIR")]
    allow_read: Vec<PathBuf>,

    /// Let objects be given this directory or URL, or one beneath it, to read and change; can be
    /// repeated
    #[arg(long, value_name = "DIR")]
    allow_write: Vec<PathBuf>,

    /// Let objects be given this origin, such as `https://example.com`, to send HTTP requests to;
    /// can be repeated
    #[arg(long, value_name = "ORIGIN")]
    allow_http: Vec<String>,
}

impl Host {
    /// It blocks, and leaves `runtime` only the signals to hear.
    pub(crate) fn execute(self, runtime: &Runtime) -> Result<Status> {
        let _log = self.logging.start()?;
        let interrupt = runtime.block_on(async { Interrupt::listen_as_service() })?;
        let server = self.start()?;
        let mut announcement = format!("listening on {}", server.address());
        if let Some(address) = server.metrics_address() {
            announcement += &format!("\nmetrics on http://{address}");
        }
        console::print(&announcement)?;

        runtime.block_on(interrupt.come());
        tracing::info!("stopping; a second signal exits at once");
        server.stop();
        tracing::info!("stopped");
        Ok(Status::Success)
    }

    fn start(&self) -> alongside::Result<Server> {
        let (serving, config) = (self.server_config()?, self.config()?);
        let devices = config.devices;
        for (device, site) in config.sites.iter().enumerate() {
            let Some(gpu::Site { gpu, cpus }) = site else { continue };
            tracing::info!(device, gpu = gpu.name, uuid = gpu.uuid, ?cpus, "found a GPU");
        }
        let server = Server::start(alongside_host::Host::new(config)?, serving)?;
        let version = env!("CARGO_PKG_VERSION");
        tracing::info!(address = %server.address(), devices, version, "serving");
        Ok(server)
    }

    fn config(&self) -> alongside::Result<Config> {
        let config = match self.devices {
            Devices::Count(count) => Config::new(count),
            Devices::Gpus => Config::new(0).beside(gpu::discover()?),
        };
        let Security { allow_read, allow_write, allow_http, .. } = &self.security;
        Ok(Config {
            limits: self.limits.over(config.limits),
            // Even if it is empty: left unset, it would give controllers every directory.
            allowed: Some(Allowed {
                read: allow_read.clone(),
                write: allow_write.clone(),
                http: allow_http.clone(),
            }),
            ..config
        })
    }

    fn server_config(&self) -> alongside::Result<ServerConfig> {
        let Security { token_file, tls_cert, tls_key, insecure, .. } = &self.security;
        let files = tls_cert.as_deref().zip(tls_key.as_deref());
        Ok(ServerConfig {
            listen: self.listen.clone(),
            token: credentials::token(token_file.as_deref())?,
            certificate: files
                .map(|(chain, key)| credentials::certificate(chain, key))
                .transpose()?,
            insecure: *insecure,
            lease: self.lease,
            metrics: self.metrics.clone(),
            max_protocol_version: self.max_protocol_version.unwrap_or(Version::NEWEST),
        })
    }
}

fn protocol_version(text: &str) -> Result<Version, String> {
    let known = text.parse().ok().and_then(Version::from_number);
    known.ok_or_else(|| format!("it must be from {} to {}", Version::OLDEST, Version::NEWEST))
}
