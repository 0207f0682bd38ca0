//! Which directories objects may be given.

use std::error::Error;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use alongside_protocol::{Directory, ErrorKind, Fault, StoreUrl};
use cap_primitives::ambient_authority;
use cap_primitives::fs::{open_ambient_dir, open_dir};
use rustix::io::Errno;

/// What objects may be given: these directories or URLs and any beneath them, and these origins.
#[derive(Clone, Debug, Default)]
pub struct Allowed {
    /// For reading only.
    pub read: Vec<PathBuf>,
    /// For reading and writing.
    pub write: Vec<PathBuf>,
    /// For HTTP requests.
    pub http: Vec<String>,
}

/// The allowed directories, or `None` if any is allowed.
pub(crate) struct Directories(Option<Roots>);

#[derive(Default)]
struct Roots {
    /// Held open.
    local: Vec<Root>,
    /// Each with whether it is writable.
    urls: Vec<(StoreUrl, bool)>,
}

struct Root {
    path: PathBuf,
    handle: File,
    writable: bool,
}

/// A directory that an object may have.
pub(crate) struct Granted(File);

impl Directories {
    pub(crate) fn new(allowed: Option<&Allowed>) -> Result<Self, Fault> {
        let Some(Allowed { read, write, .. }) = allowed else { return Ok(Self(None)) };
        let all =
            read.iter().map(|path| (path, false)).chain(write.iter().map(|path| (path, true)));
        let mut roots = Roots::default();
        for (given, writable) in all {
            if let Some(url) = StoreUrl::text_of(given) {
                roots.urls.push((url.parse()?, writable));
                continue;
            }
            let opened = fs::canonicalize(given).and_then(|path| {
                Ok(Root { handle: open_ambient_dir(&path, ambient_authority())?, path, writable })
            });
            roots.local.push(opened.map_err(|error| unopenable(given, &error))?);
        }
        Ok(Self(Some(roots)))
    }

    /// A store has no links, so here the text decides.
    #[cfg(feature = "object-stores")]
    pub(super) fn check_url(&self, wanted: &StoreUrl, writes: bool) -> Result<(), Fault> {
        let allows =
            |(url, writable): &(StoreUrl, bool)| url.contains(wanted) && (*writable || !writes);
        if self.0.as_ref().is_none_or(|roots| roots.urls.iter().any(allows)) {
            return Ok(());
        }
        Err(refusal(Path::new(&wanted.to_string()), writes))
    }

    pub(crate) fn open(&self, wanted: &Directory) -> Result<Granted, Fault> {
        let Directory { path, writable } = wanted;
        let Some(roots) = &self.0 else {
            let opened = open_ambient_dir(path, ambient_authority());
            return opened.map(Granted).map_err(|error| unopenable(path, &error));
        };
        // The path's text only suggests a root and a way down from it. What decides is the open,
        // which cannot leave the root whatever links are there by then.
        let resolved = fs::canonicalize(path).unwrap_or_else(|_| path.clone());
        let mut missing = None;
        for root in roots.local.iter().filter(|root| root.writable || !writable) {
            let Ok(way_down) = resolved.strip_prefix(&root.path) else { continue };
            match open_dir(&root.handle, &Path::new(".").join(way_down)) {
                Ok(handle) => return Ok(Granted(handle)),
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
                Err(error) => missing = Some(unopenable(path, &error)),
            }
        }
        Err(missing.unwrap_or_else(|| refusal(path, *writable)))
    }
}

impl Granted {
    /// A path that leads to this very directory while it is open, however it is renamed.
    pub(crate) fn path(&self) -> PathBuf {
        let descriptors = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
        Path::new(descriptors).join(self.0.as_raw_fd().to_string())
    }
}

fn refusal(path: &Path, writable: bool) -> Fault {
    let (purpose, flag) =
        if writable { ("writing", "--allow-write") } else { ("reading", "--allow-read") };
    let message = format!(
        "the host does not allow {path:?} to be given to a guest for {purpose}; start the host \
         with `{flag}` for that directory, or for one above it"
    );
    Fault::new(ErrorKind::Denied, message)
}

pub(crate) fn unopenable(path: &Path, error: &(dyn Error + 'static)) -> Fault {
    let message = format!("cannot open the directory {path:?}: {error}");
    match error.downcast_ref().and_then(Errno::from_io_error) {
        Some(Errno::MFILE) => Fault::new(ErrorKind::Limit, message + "; raise `ulimit -n`"),
        Some(Errno::NFILE | Errno::NOMEM) => Fault::new(ErrorKind::Limit, message),
        _ => Fault::new(ErrorKind::InvalidArgument, message),
    }
}
