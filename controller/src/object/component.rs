//! Loading a component, and finding what it exports.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::{fmt, io};

use alongside_protocol::sync::Mutex;
use alongside_protocol::{
    Binding, ComponentId, ErrorKind, Exports, Limits, Notice, Request, Response, Role, Signature,
    Version,
};
use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::functions::FunctionObjects;
use super::older_hosts::with_older_arrays;
use super::{ObjectState, bundled};
use crate::cluster::{ClusterState, failure, next_id};
use crate::process::block_on;
use crate::{Callable, Class, Cluster, Error, Options, Result, names};

/// A component that the cluster's hosts have compiled.
///
/// Names may be written as in WIT or as in Rust: `running-stats`, `RunningStats` and
/// `running_stats` are the same. Where two interfaces export the same name, write `INTERFACE#NAME`,
/// with the interface as `flat`, `acme:shapes/flat` or `acme:shapes/flat@1.0.0`.
#[derive(Clone)]
pub struct Component {
    shared: Arc<ComponentState>,
    pub(crate) options: Options,
}

/// What all handles to one component share.
struct ComponentState {
    loaded: Arc<LoadedComponent>,
    hash: blake3::Hash,
    /// The interpreter that it was bound to, kept so that the next class finds it loaded.
    _image: Option<Arc<ComponentState>>,
    functions: Mutex<FunctionObjects>,
}

/// A component's place on the hosts, which it keeps for as long as any of its objects lives.
pub(crate) struct LoadedComponent {
    pub(crate) cluster: Arc<ClusterState>,
    pub(crate) id: ComponentId,
    exports: Arc<Exports>,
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

    /// Its classes and functions, with their signatures and docs.
    pub fn exports(&self) -> &Exports {
        &self.shared.loaded.exports
    }

    /// The same component, whose classes and functions get these options.
    pub fn with_options(&self, options: Options) -> Self {
        Self { shared: self.shared.clone(), options }
    }

    /// One of its classes.
    pub fn class(&self, name: &str) -> Result<Class> {
        let classes = &self.exports().classes;
        let found = names::resolve(
            "class",
            classes,
            |class| (class.interface.as_deref(), &class.name),
            name,
        )
        .map_err(|error| self.point_to_function(name, error))?;
        Ok(Class::new(self.clone(), found.clone()))
    }

    /// One of its functions, or a static method as `CLASS.METHOD`.
    ///
    /// Functions with equal options share one instance on each device. It lives as long as any
    /// handle to the component, and is replaced after a failure.
    pub fn function(&self, name: &str) -> Result<Callable> {
        let unqualified = name.rsplit('#').next().unwrap_or(name);
        if let Some((_, method)) = unqualified.rsplit_once('.') {
            return self.class(&name[..name.len() - method.len() - 1])?.function(method);
        }
        let functions = &self.exports().functions;
        let found = names::resolve(
            "function",
            functions,
            |function| (function.interface.as_deref(), &function.name),
            name,
        );
        self.callable(found.map_err(|error| self.point_to_class(name, error))?)
    }

    pub(crate) fn loaded(&self) -> &Arc<LoadedComponent> {
        &self.shared.loaded
    }

    /// A function or static method, on the instances that such calls share.
    pub(crate) fn callable(&self, signature: &Arc<Signature>) -> Result<Callable> {
        let options = self.options.checked()?;
        self.loaded().cluster.hosts.check_process()?;
        let create = |options| ObjectState::new(self.loaded(), None, options);
        let object = self.shared.functions.lock().get_or_create(options, create);
        Ok(Callable::new(self.clone(), object, signature.clone(), None))
    }

    fn point_to_class(&self, name: &str, error: Error) -> Error {
        let methods = self.exports().classes.iter().flat_map(|class| &class.methods);
        match names::find(methods, |method| &method.name, name) {
            Some(method) if method.role == Role::Static => {
                error.help(format!("did you mean `{}`?", method.path()))
            }
            Some(method) => {
                error.help(format!("`{}` is a method: create an object first", method.path()))
            }
            None => match names::find(self.exports().classes.iter(), |class| &class.name, name) {
                Some(class) => {
                    error.help(format!("`{}` is a class: create an object of it", class.name))
                }
                None => error,
            },
        }
    }

    fn point_to_function(&self, name: &str, error: Error) -> Error {
        match names::find(self.exports().functions.iter(), |function| &function.name, name) {
            Some(function) => {
                error.help(format!("`{}` is a function, which needs no object", function.name))
            }
            None => error,
        }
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

impl fmt::Debug for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Exports { classes, functions, .. } = self.exports();
        f.debug_struct("Component")
            .field("classes", &classes.iter().map(|class| &class.name).collect::<Vec<_>>())
            .field(
                "functions",
                &functions.iter().map(|function| &function.name).collect::<Vec<_>>(),
            )
            .finish_non_exhaustive()
    }
}
