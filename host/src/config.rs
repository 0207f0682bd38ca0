//! A host's settings.

use std::env;
use std::path::PathBuf;

use alongside_protocol::{ErrorKind, Fault, Limits};

use crate::gpu::Site;
use crate::limits::machine_memory_bytes;
use crate::runtime::Allowed;

const MAX_DEVICES: usize = 4096;

/// How to set up a [`Host`](crate::Host).
#[derive(Clone, Debug)]
pub struct Config {
    /// How many devices it serves.
    pub devices: usize,
    /// The GPU that each device is beside, for as many of them as have one.
    pub sites: Vec<Option<Site>>,
    /// What it will hold.
    pub limits: Limits,
    /// Where compiled components are kept between runs, if anywhere.
    pub cache_directory: Option<PathBuf>,
    /// Which directories and origins objects may be given. Unset, they may be given any.
    pub allowed: Option<Allowed>,
}

impl Config {
    /// The defaults for this machine and user.
    pub fn new(devices: usize) -> Self {
        Self {
            devices,
            sites: Vec::new(),
            limits: Limits::for_memory(machine_memory_bytes()),
            cache_directory: default_cache_directory(),
            allowed: None,
        }
    }

    /// These settings, with one device beside each of these GPUs.
    pub fn beside(self, sites: Vec<Site>) -> Self {
        Self { devices: sites.len(), sites: sites.into_iter().map(Some).collect(), ..self }
    }

    pub(crate) fn check(&self) -> Result<(), Fault> {
        let Limits { instances, nesting, .. } = self.limits;
        let problem = if !(1..=MAX_DEVICES).contains(&self.devices) {
            format!("a host has from 1 to {MAX_DEVICES} devices, not {}", self.devices)
        } else if instances == 0 {
            "the limit on instances must be at least 1".to_owned()
        } else if !(1..=Limits::MAX_NESTING).contains(&nesting) {
            format!("the limit on nesting must be from 1 to {}, not {nesting}", Limits::MAX_NESTING)
        } else {
            return Ok(());
        };
        Err(Fault::new(ErrorKind::InvalidArgument, problem))
    }
}

fn default_cache_directory() -> Option<PathBuf> {
    if let Some(chosen) = env::var_os("ALONGSIDE_CACHE_DIR") {
        return (!chosen.is_empty()).then(|| chosen.into());
    }
    let xdg = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(xdg.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("alongside"))
}
