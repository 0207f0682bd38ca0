//! A path in a directory that a guest was given, and requests about it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use alongside_protocol::sync::Mutex;
use alongside_protocol::{ErrorKind, Fault, StoreUrl, printable};
use object_store::path::Path;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use super::buckets::{Bucket, Client};
use crate::limits::{Budget, Charge, Scope};
use crate::runtime::capability::network::{self, Task, causes};

/// For one instance, so that it cannot use up the process's sockets.
const MAX_REQUESTS: usize = 16;

const MAX_READ_AHEAD_BYTES: u64 = 128 << 20;

/// As in all three stores.
const MAX_KEY_BYTES: usize = 1024;

/// What a directory that only the host knows of takes beside its key.
const KEPT_DIRECTORY_BYTES: usize = 128;

const MAX_CAUSE_CHARS: usize = 600;

/// What one instance may use for all of its directories.
pub(super) struct Allowance {
    pub(super) memory: Arc<Budget>,
    /// The part of that memory which may hold what the guest has not asked for yet.
    pub(super) read_ahead: Arc<Budget>,
    requests: Semaphore,
    threads: Handle,
}

/// One directory that an instance was given.
pub(super) struct Mount {
    url: StoreUrl,
    pub(super) writable: bool,
    bucket: Arc<Bucket>,
    pub(super) allowance: Arc<Allowance>,
    /// A store has no empty directories, so these are the ones that the guest has made or emptied.
    pub(super) kept: Mutex<BTreeMap<Path, Charge>>,
    /// The files that are open for writing, whose keys still stand for what was there before.
    pub(super) unfinished: Mutex<BTreeSet<Path>>,
    /// The latest directory that was found to lie beneath no file.
    pub(super) checked: Mutex<Option<Path>>,
}

/// A key at or beneath a mount's prefix. It need not exist.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) mount: Arc<Mount>,
    pub(super) key: Path,
    /// Whether the guest's path ended with a slash.
    pub(super) must_be_directory: bool,
}

impl Allowance {
    pub(super) fn new(memory: &Arc<Budget>) -> Result<Arc<Self>, Fault> {
        let read_ahead_bytes = MAX_READ_AHEAD_BYTES.min(memory.left_if_alone() / 8);
        Ok(Arc::new(Self {
            memory: memory.clone(),
            read_ahead: memory.child(Scope::OneGuest, read_ahead_bytes),
            requests: Semaphore::new(MAX_REQUESTS),
            threads: network::threads()?,
        }))
    }
}

impl Mount {
    pub(super) fn new(
        url: StoreUrl,
        writable: bool,
        bucket: Arc<Bucket>,
        allowance: Arc<Allowance>,
    ) -> Self {
        Self {
            url,
            writable,
            bucket,
            allowance,
            kept: Mutex::default(),
            unfinished: Mutex::default(),
            checked: Mutex::default(),
        }
    }

    pub(super) fn keep_directory(&self, key: &Path) -> Result<(), Fault> {
        let charge = self.allowance.memory.charge(KEPT_DIRECTORY_BYTES + key.as_ref().len())?;
        self.kept.lock().insert(key.clone(), charge);
        Ok(())
    }

    /// Whether this key is a directory that the guest has made or emptied, or leads to one.
    pub(super) fn keeps(&self, key: &Path) -> bool {
        self.kept.lock().keys().any(|kept| kept.prefix_matches(key))
    }

    pub(super) fn kept_directories(&self) -> Vec<Path> {
        self.kept.lock().keys().cloned().collect()
    }
}

impl Place {
    pub(super) fn root(mount: Mount) -> Result<Self, Fault> {
        let key = Path::parse(&mount.url.prefix)
            .map_err(|error| Fault::new(ErrorKind::InvalidArgument, error.to_string()))?;
        Ok(Self { mount: Arc::new(mount), key, must_be_directory: false })
    }

    pub(super) fn is_root(&self) -> bool {
        self.key.as_ref() == self.mount.url.prefix
    }

    /// This place, unless the guest is writing a file there.
    pub(super) fn finished(&self) -> Result<&Self, ErrorCode> {
        if self.mount.unfinished.lock().contains(&self.key) {
            Err(ErrorCode::Busy)
        } else {
            Ok(self)
        }
    }

    pub(super) fn shares_bucket(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.mount.bucket, &other.mount.bucket)
    }

    /// Where a guest's `path` leads from here. It cannot lead above.
    pub(super) fn join(&self, path: &str) -> Result<Self, ErrorCode> {
        if path.starts_with('/') {
            return Err(ErrorCode::NotPermitted);
        }
        if path.len() > 4 * MAX_KEY_BYTES {
            return Err(ErrorCode::NameTooLong);
        }
        let mut names = Vec::new();
        for name in path.split('/') {
            match name {
                "" | "." => {}
                ".." => _ = names.pop().ok_or(ErrorCode::NotPermitted)?,
                _ if StoreUrl::is_plain_name(name) => names.push(name),
                _ => return Err(ErrorCode::Invalid),
            }
        }
        let key = format!("{}/{}", self.key, names.join("/"));
        let key = Path::parse(key).map_err(|_| ErrorCode::Invalid)?;
        if key.as_ref().len() > MAX_KEY_BYTES {
            return Err(ErrorCode::NameTooLong);
        }
        Ok(Self { mount: self.mount.clone(), key, must_be_directory: path.ends_with('/') })
    }

    /// Starts `work` with the bucket's client and this key.
    pub(super) fn request<T: Send + 'static, F>(
        &self,
        work: impl FnOnce(Arc<dyn Client>, Path) -> F + Send + 'static,
    ) -> Task<object_store::Result<T>>
    where
        F: Future<Output = object_store::Result<T>> + Send,
    {
        let Self { mount, key, .. } = self.clone();
        let request = async move {
            let _permit = mount.allowance.requests.acquire().await;
            work(mount.bucket.client().await?, key).await
        };
        self.mount.allowance.threads.spawn(request).into()
    }

    /// Lets a task finish though nothing waits for it.
    pub(super) fn detach<T: Send + 'static>(&self, task: Task<T>) {
        self.mount.allowance.threads.spawn(task);
    }

    /// What ends the call when the guest cannot `act` on this place.
    pub(super) fn fault(&self, act: &str, why: impl fmt::Display) -> Fault {
        Fault::new(ErrorKind::Trap, format!("cannot {act} {self}: {why}"))
    }

    /// The same, for a request that has failed, after all the attempts that the library makes.
    pub(super) fn failure(&self, act: &str, error: &object_store::Error) -> Fault {
        let text = error.to_string();
        let mut cause = without_answer(&text);
        let deepest = causes(error).last().map(ToString::to_string).unwrap_or_default();
        if !text.contains(&deepest) {
            cause = format!("{cause}: {}", without_answer(&deepest));
        }
        // A refused listing has no case of its own.
        let is_refusal =
            ["401 Unauthorized", "403 Forbidden"].iter().any(|status| text.contains(status));
        if !is_refusal {
            return self.fault(act, cause);
        }
        let why = format!("the store refused the credentials in the host's environment: {cause}");
        Fault { kind: ErrorKind::Denied, ..self.fault(act, why) }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        StoreUrl { prefix: self.key.to_string(), ..self.mount.url.clone() }.fmt(f)
    }
}

/// Keeps only the code of a store's XML answer. The rest can quote the host's session token.
fn without_answer(text: &str) -> String {
    let (before, answer) = text.split_once('<').unwrap_or((text, ""));
    let code = answer.split_once("<Code>").and_then(|(_, rest)| rest.split('<').next());
    printable(&format!("{before}{}", code.unwrap_or_default()), MAX_CAUSE_CHARS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_code_of_an_answer_is_quoted() {
        let text = "400: <?xml?><Error><Code>ExpiredToken</Code><Token-0>secret</Token-0></Error>";
        assert_eq!(without_answer(text), "400: ExpiredToken");
        assert_eq!(without_answer("timed out"), "timed out");
    }
}
