//! The objects that compiled programs can call.
//!
//! A handle is plain numbers, which XLA copies and keeps as it likes. So nothing can tell when the
//! last one has gone, and an object stays here until it or its cluster is closed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;
use std::{mem, process, thread};

use alongside::bindings::close_for_exit;
use alongside::wit::{Role, Signature};
use alongside::{
    Callable, Class, Cluster, DeviceList, Error, ErrorKind, Object, Placement, Result,
};
use alongside_protocol::sync::{Mutex, PerProcess, RwLock};
use rustc_hash::FxHashMap;

use crate::interrupt::abandon_calls;
use crate::invalid;

/// The halves of an object's uid, low first, and the number of one of its placements. A placement
/// that spans processes has a key of its own in place of the uid.
///
/// The words have 32 bits because JAX narrows wider ones unless it is told not to.
pub type Handle = [u32; 3];

static VIEWS: PerProcess<RwLock<FxHashMap<u64, Vec<Arc<View>>>>> = PerProcess::new();

/// The process that last pinned an object. A forked child may have inherited the table locked.
static PINNER: AtomicU32 = AtomicU32::new(0);

/// How many objects have been pinned on each list of devices that spans processes.
static SPANNING: PerProcess<Mutex<FxHashMap<DeviceList, u64>>> = PerProcess::new();

/// An object on some devices.
pub(crate) struct View {
    pub(crate) object: Object,
    pub(crate) cluster: Cluster,
    pub(crate) class: u64,
    pub(crate) devices: DeviceList,
    /// The indices of those that this process runs, if others run the rest.
    pub(crate) part: Option<Vec<usize>>,
    /// Whether a single device was named, and not a list.
    pub(crate) bare: bool,
    /// In the class's order, without the static ones.
    pub(crate) methods: Vec<Callable>,
}

/// Keeps an object for compiled programs to call on `devices`, until it or its cluster is closed.
///
/// With `bare`, the first device is named alone, so that results have no axis for the devices.
pub fn pin(object: &Object, devices: DeviceList, bare: bool) -> Result<Handle> {
    PINNER.store(process::id(), Relaxed);
    let cluster = object.cluster();
    devices.iter().try_for_each(|device| cluster.device(device.id()).map(drop))?;
    let placement = devices.first().filter(|_| bare).map_or((&devices).into(), Placement::from);
    let object = object.on(placement);
    let own: Vec<_> =
        (0..devices.len()).filter(|index| cluster.can_address(devices[*index])).collect();
    let part = Some(own).filter(|own| own.len() < devices.len());
    let methods = methods(object.class()).map(|method| object.method(&method.name));
    let methods = methods.collect::<Result<_>>()?;
    let class = class_fingerprint(object.class());
    let view = View { class, object, cluster, devices, part, bare, methods };

    let mut all = VIEWS.get().write();
    // Checked under the lock, so that a `close` that races with this cannot leave an entry behind.
    if view.object.is_closed() {
        return Err(closed());
    }
    let key = if view.part.is_some() { common_key(&all, &view) } else { view.object.uid() };
    let views = all.entry(key).or_default();
    let known = views.iter().position(|other| other.devices == view.devices && other.bare == bare);
    let nth = known.unwrap_or_else(|| {
        views.push(Arc::new(view));
        views.len() - 1
    });
    #[expect(clippy::cast_possible_truncation, reason = "the key is cut in two, and views are few")]
    Ok([key as u32, (key >> 32) as u32, nth as u32])
}

/// A key that all of a view's processes arrive at, as JAX takes a handle to be the same in each.
/// Their uids differ as soon as one has done anything that the others have not.
fn common_key(all: &FxHashMap<u64, Vec<Arc<View>>>, view: &View) -> u64 {
    /// No uid has it.
    const TOP_BIT: u64 = 1 << 63;
    let same = |other: &Arc<View>| {
        other.object.uid() == view.object.uid() && other.devices == view.devices
    };
    if let Some((key, _)) = all.iter().find(|(_, views)| views.iter().any(same)) {
        return *key;
    }
    let mut spanning = SPANNING.get().lock();
    let count = spanning.entry(view.devices.clone()).or_default();
    *count += 1;
    let mut hasher = DefaultHasher::new();
    (&view.devices, *count).hash(&mut hasher);
    hasher.finish() | TOP_BIT
}

/// Lets go of an object, if it has been closed.
pub fn forget(object: &Object) {
    if PINNER.load(Relaxed) == process::id() && object.is_closed() {
        let views = VIEWS.get().write().remove(&object.uid());
        drop(views);
        if !SPANNING.get().lock().is_empty() {
            forget_closed();
        }
    }
}

/// Lets go of all closed objects, such as those of a cluster that has been closed.
pub fn forget_closed() {
    let gone =
        |_: &u64, views: &mut Vec<Arc<View>>| views.iter().all(|view| view.object.is_closed());
    if PINNER.load(Relaxed) == process::id() {
        let closed: Vec<_> = VIEWS.get().write().extract_if(gone).collect();
        // Outside the lock, since the last handle to a cluster may go with them.
        drop(closed);
    }
}

/// A number that is the same for classes with the same name and methods, in any process.
pub fn class_fingerprint(class: &Class) -> u64 {
    let mut hasher = DefaultHasher::new();
    class.signature().name.hash(&mut hasher);
    methods(class).for_each(|method| format!("{method:?}").hash(&mut hasher));
    hasher.finish()
}

/// Closes the clusters of all pinned objects if the process is still running after `grace`.
///
/// XLA's users wait for their programs before they exit. This bounds that wait.
pub fn close_clusters_after(grace: Duration) {
    _ = thread::Builder::new().name("alongside-xla-exit".into()).spawn(move || {
        thread::sleep(grace);
        let views = mem::take(&mut *VIEWS.get().write());
        close_for_exit(views.values().flatten().map(|view| view.cluster.clone()));
        // A host that is stopped has answered none of its calls.
        abandon_calls();
    });
}

pub(crate) fn find([low, high, nth]: Handle) -> Result<Arc<View>> {
    let all = VIEWS.get().read();
    let views = all.get(&(u64::from(high) << 32 | u64::from(low))).ok_or_else(closed)?;
    let view = views.get(nth as usize).cloned();
    view.ok_or_else(|| invalid("the handle did not come from `xla()`"))
}

fn methods(class: &Class) -> impl Iterator<Item = &Arc<Signature>> {
    class.signature().methods.iter().filter(|method| method.role == Role::Method)
}

fn closed() -> Error {
    Error::new(ErrorKind::Deleted, "the object is closed, or the cluster is closed")
}
