//! What a guest may do, as flags.

use std::collections::BTreeSet;
use std::time::Duration;

use alongside::Options;
use bytesize::ByteSize;
use clap::Args;

use crate::status::bad_input;

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Sandbox")]
pub(super) struct Sandbox {
    /// How long the constructor and each call may take, such as 2s or 50ms [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,

    /// How much memory each instance may hold, up to 4GiB [default: 1GiB]
    #[arg(long, value_name = "SIZE")]
    memory_limit: Option<ByteSize>,

    /// Let the guest read the directory or URL HOST, under the path GUEST; can be repeated
    #[arg(long, value_name = "GUEST=HOST", value_parser = directory)]
    read_dir: Vec<(String, String)>,

    /// Let the guest read and change the directory or URL HOST, under the path GUEST; can be
    /// repeated
    #[arg(long, value_name = "GUEST=HOST", value_parser = directory)]
    write_dir: Vec<(String, String)>,

    /// How much each writable directory may hold [default: no limit]
    #[arg(long, value_name = "SIZE")]
    write_quota: Option<ByteSize>,

    /// Give each instance a /tmp of its own, which may hold this much
    #[arg(long, value_name = "SIZE")]
    scratch: Option<ByteSize>,

    /// Let the guest send HTTP requests to this origin, such as `https://example.com`; can be
    /// repeated
    #[arg(long, value_name = "ORIGIN")]
    http: Vec<String>,

    /// Give the guest an environment variable; can be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,

    /// After a failure poisons an instance, construct it anew (useful with --keep-going)
    #[arg(long)]
    restart: bool,

    /// Give every call a new instance
    #[arg(long)]
    fresh: bool,
}

impl Sandbox {
    pub(super) fn options(&self) -> alongside::Result<Options> {
        let mut options = Options::new().restart(self.restart).fresh(self.fresh);
        if let Some(timeout) = self.timeout {
            options = options.timeout(timeout);
        }
        if let Some(limit) = self.memory_limit {
            options = options.memory_limit_bytes(limit.as_u64());
        }
        if let Some(quota) = self.write_quota {
            options = options.write_quota_bytes(quota.as_u64());
        }
        if let Some(size) = self.scratch {
            options = options.scratch_bytes(size.as_u64());
        }
        let mut mounted = BTreeSet::new();
        for (guest, _) in self.read_dir.iter().chain(&self.write_dir) {
            if !mounted.insert(guest) {
                let message = format!("two directories are given the guest's path `{guest}`");
                return Err(bad_input(message));
            }
        }
        for (guest, host) in &self.read_dir {
            options = options.read_dir(guest, host);
        }
        for (guest, host) in &self.write_dir {
            options = options.write_dir(guest, host);
        }
        options = self.http.iter().fold(options, Options::http);
        Ok(self.env.iter().fold(options, |options, (name, value)| options.env(name, value)))
    }
}

fn directory(text: &str) -> Result<(String, String), &'static str> {
    let pair = pair(text).filter(|(_, host)| !host.is_empty());
    pair.ok_or("expected GUEST=HOST, such as /data=corpus/train")
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    pair(text).ok_or("expected NAME=VALUE, such as LANG=C")
}

fn pair(text: &str) -> Option<(String, String)> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty())?;
    Some((name.to_owned(), value.to_owned()))
}
