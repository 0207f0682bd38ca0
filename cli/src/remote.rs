//! How to reach hosts in other processes, as flags.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use alongside::{Builder, Cluster, Result};
use alongside_transport::Address;
use clap::Args;

use crate::credentials;

pub(crate) const HOST_HELP: &str = "Connect to `alongside host` at unix:PATH, tcp://HOST:PORT or \
    tls://HOST:PORT; give several, or repeat the flag, and devices are numbered in that order";

#[derive(Clone, Debug, Args)]
pub(crate) struct Access {
    /// Read the hosts' token from this file [default: $ALONGSIDE_TOKEN]
    #[arg(long, value_name = "FILE", requires = "hosts")]
    token_file: Option<PathBuf>,

    /// Trust the certificates in this PEM file: authorities, or the hosts' own [default: the system's]
    #[arg(long, value_name = "FILE", requires = "hosts")]
    tls_ca: Option<PathBuf>,

    /// How long to wait for hosts that are still starting
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    #[arg(default_value = "10s", requires = "hosts")]
    connect_timeout: Duration,
}

impl Access {
    pub(crate) fn connect(&self, builder: Builder, hosts: &[Address]) -> Result<Cluster> {
        let mut builder = builder.connect_timeout(self.connect_timeout);
        if let Some(file) = &self.token_file {
            builder = builder.token(credentials::token_text(file)?);
        }
        if let Some(file) = &self.tls_ca {
            builder = builder.tls_ca_file(file);
        }
        builder.connect(hosts.iter().map(Address::to_string))
    }
}

pub(crate) fn address(text: &str) -> Result<Address, String> {
    text.parse::<Address>().map_err(|fault| fault.message)
}

/// Reads `--host A B` as `--host A --host B`, for as long as the words are addresses. A flag that
/// took any number of values would swallow a component that follows it.
pub(crate) fn repeat_host_flag(args: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut words: Vec<OsString> = Vec::new();
    for word in args {
        let follows_host = match &words[..] {
            [.., flag, _] if flag == "--host" => true,
            [.., last] => last.as_encoded_bytes().starts_with(b"--host="),
            [] => false,
        };
        // One that lacks its scheme counts too, so that the error is about that.
        let is_address =
            |text: &str| address(text).is_ok() || text.parse::<std::net::SocketAddr>().is_ok();
        if follows_host && word.to_str().is_some_and(is_address) {
            words.push("--host".into());
        }
        words.push(word);
    }
    words
}
