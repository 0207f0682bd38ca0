//! Loading a component on the hosts, once for each cluster, and unloading it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, Weak};

use alongside_protocol::sync::Mutex;
use alongside_protocol::{
    Binding, ComponentId, ErrorKind, Exports, Limits, Notice, Request, Response, Version,
};
use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::bundled;
use super::functions::FunctionObjects;
use super::older_hosts::with_older_arrays;
use crate::cluster::{ClusterState, failure, next_id};
use crate::process::block_on;
use crate::{Cluster, Component, Error, Options, Result};

/// What all handles to one component share.
pub(super) struct ComponentState {
    pub(super) loaded: Arc<LoadedComponent>,
    hash: blake3::Hash,
    /// The interpreter that it was bound to, kept so that the next class finds it loaded.
    _image: Option<Arc<ComponentState>>,
    pub(super) functions: Mutex<FunctionObjects>,
}

/// A component's place on the hosts, which it keeps for as long as any of its objects lives.
pub(crate) struct LoadedComponent {
    pub(crate) cluster: Arc<ClusterState>,
    pub(crate) id: ComponentId,
    pub(super) exports: Arc<Exports>,
}

/// A cluster's components by their content, so that each is sent once.
#[derive(Default)]
pub(crate) struct ComponentCache(Mutex<FxHashMap<blake3::Hash, Weak<ComponentState>>>);

impl Cluster {
    /// Loads a component from a file, or one of the bundled examples, such as `example:counter`.
    ///
    /// A component is compiled once: the result is kept on disk for later runs.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Component> {
        block_on(self.load_async(path))
    }

    /// As [`load`](Self::load). The file itself is read without yielding.
    pub async fn load_async(&self, path: impl AsRef<Path>) -> Result<Component> {
        let path = path.as_ref();
        let loading = async { self.load_bytes_async(read(path, &self.0.hosts.limits)?).await };
        loading.await.map_err(|error| error.prefixed(path.display()))
    }

    /// Loads a component from memory.
    pub fn load_bytes(&self, bytes: impl Into<Bytes>) -> Result<Component> {
        block_on(self.load_bytes_async(bytes))
    }

    /// As [`load_bytes`](Self::load_bytes).
    pub async fn load_bytes_async(&self, bytes: impl Into<Bytes>) -> Result<Component> {
        let (bytes, hosts) = (bytes.into(), &self.0.hosts);
        hosts.check_open()?;
        hosts.limits.check_component(bytes.len() as u64)?;
        let bytes = match self.protocol_version() {
            Version::V1 => with_older_arrays(&bytes).unwrap_or(bytes),
            _ => bytes,
        };
        let hash = blake3::hash(&bytes);
        Component::load(&self.0, hash, None, |id| Request::Load(id, bytes)).await
    }
}

fn read(path: &Path, limits: &Limits) -> Result<Bytes> {
    if let Some(name) = path.to_str().and_then(|path| path.strip_prefix(bundled::PREFIX)) {
        return bundled::example(name);
    }
    let unreadable = |error: io::Error| Error::io("cannot read the component", &error);
    let file = File::open(path).map_err(unreadable)?;
    limits.check_component(file.metadata().map_err(unreadable)?.len())?;
    // A pipe has no length, so the limit bounds the reading too.
    let mut bytes = Vec::new();
    file.take(limits.component_bytes.saturating_add(1))
        .read_to_end(&mut bytes)
        .map_err(unreadable)?;
    Ok(bytes.into())
}

impl ComponentCache {
    /// Adds a component, unless another load of the same one has won a race.
    fn add(
        &self,
        hash: blake3::Hash,
        loaded: LoadedComponent,
        _image: Option<Arc<ComponentState>>,
    ) -> Arc<ComponentState> {
        let mut known = self.0.lock();
        known.get(&hash).and_then(Weak::upgrade).unwrap_or_else(|| {
            let shared = Arc::new(ComponentState {
                loaded: Arc::new(loaded),
                hash,
                _image,
                functions: Mutex::default(),
            });
            known.insert(hash, Arc::downgrade(&shared));
            shared
        })
    }
}

impl LoadedComponent {
    async fn new(
        cluster: &Arc<ClusterState>,
        request: impl FnOnce(ComponentId) -> Request,
    ) -> Result<Self> {
        // Made first, so that a load that fails on one host, or is dropped, is undone on all.
        let mut loaded =
            Self { cluster: cluster.clone(), id: ComponentId(next_id()), exports: Arc::default() };
        let mut lost = None;
        let mut exports = None;
        for response in cluster.hosts.ask_all(request(loaded.id)).await? {
            match response {
                Response::Loaded(read) => exports = Some(read),
                // One host's absence is no reason not to use the others.
                Response::Failed(fault) if fault.kind == ErrorKind::HostLost => lost = Some(fault),
                other => return Err(failure(other).into()),
            }
        }
        loaded.exports = exports.ok_or_else(|| lost.unwrap_or_else(|| failure(Response::Done)))?;
        Ok(loaded)
    }
}

impl Component {
    /// The component with this hash, which `request` makes on the hosts unless it is there already.
    async fn load(
        cluster: &Arc<ClusterState>,
        hash: blake3::Hash,
        image: Option<Arc<ComponentState>>,
        request: impl FnOnce(ComponentId) -> Request,
    ) -> Result<Self> {
        let known = cluster.components.0.lock().get(&hash).and_then(Weak::upgrade);
        let shared = match known {
            Some(shared) => shared,
            None => {
                cluster.components.add(hash, LoadedComponent::new(cluster, request).await?, image)
            }
        };
        Ok(Self { shared, options: Options::new() })
    }

    /// Makes a component that runs `program` on this one, which is a Python interpreter's image.
    #[doc(hidden)]
    pub async fn bind(&self, exports: Exports, program: Bytes) -> Result<Self> {
        let LoadedComponent { cluster, id: image, .. } = &**self.loaded();
        cluster.hosts.check_open()?;
        cluster.hosts.limits.check_component(program.len() as u64)?;
        let mut hasher = blake3::Hasher::new_keyed(self.shared.hash.as_bytes());
        let hash = hasher.update(format!("{exports:?}").as_bytes()).update(&program).finalize();
        let binding = Binding { image: *image, exports: exports.into(), program };
        Self::load(cluster, hash, Some(self.shared.clone()), |id| Request::Bind(id, binding)).await
    }
}

impl Drop for ComponentState {
    fn drop(&mut self) {
        let cluster = &self.loaded.cluster;
        if cluster.hosts.process.is_current() {
            let mut known = cluster.components.0.lock();
            if known.get(&self.hash).is_some_and(|entry| entry.strong_count() == 0) {
                known.remove(&self.hash);
            }
        }
    }
}

impl Drop for LoadedComponent {
    fn drop(&mut self) {
        let hosts = &self.cluster.hosts;
        hosts.notify(&hosts.devices, |_| Notice::Unload(self.id));
    }
}
