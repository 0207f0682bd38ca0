//! A device's keyed store.

use std::sync::Arc;

use alongside_protocol::Uid;
use alongside_protocol::sync::Mutex;
use rustc_hash::FxHashMap;

/// One controller's objects on one device.
pub(super) struct KeyedStore<V>(Mutex<Table<V>>);

struct Table<V> {
    entries: FxHashMap<Uid, Arc<V>>,
    sealed: bool,
}

impl<V> KeyedStore<V> {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Table { entries: FxHashMap::default(), sealed: false }))
    }

    pub(super) fn get(&self, uid: Uid) -> Option<Arc<V>> {
        self.0.lock().entries.get(&uid).cloned()
    }

    /// The entry under `uid`, made by `create` if there is none. `create` runs under the store's
    /// lock, so it must be quick. A sealed store makes nothing, and gives `Ok(None)`.
    pub(super) fn get_or_create<E>(
        &self,
        uid: Uid,
        create: impl FnOnce() -> Result<V, E>,
    ) -> Result<Option<Arc<V>>, E> {
        let mut table = self.0.lock();
        if table.sealed {
            return Ok(None);
        }
        if let Some(entry) = table.entries.get(&uid) {
            return Ok(Some(entry.clone()));
        }
        let entry = Arc::new(create()?);
        table.entries.insert(uid, entry.clone());
        Ok(Some(entry))
    }

    pub(super) fn remove(&self, uid: Uid) -> Option<Arc<V>> {
        self.0.lock().entries.remove(&uid)
    }

    /// Stops new entries, so that removing those there are now empties the store for good.
    pub(super) fn seal(&self) {
        self.0.lock().sealed = true;
    }

    pub(super) fn entries(&self) -> Vec<Arc<V>> {
        self.0.lock().entries.values().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
    use std::thread;

    use super::*;

    #[test]
    fn racing_callers_create_an_entry_once() {
        let (store, made) = (KeyedStore::new(), AtomicU32::new(0));
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    store.get_or_create(Uid(1), || Ok::<_, ()>(made.fetch_add(1, SeqCst)))
                });
            }
        });
        assert_eq!((made.into_inner(), store.get(Uid(1))), (1, Some(Arc::new(0))));
    }

    #[test]
    fn a_failed_creation_and_a_removal_leave_nothing() {
        let store = KeyedStore::new();
        assert_eq!(store.get_or_create(Uid(1), || Err("no")), Err("no"));
        store.get_or_create(Uid(2), || Ok::<_, ()>('b')).unwrap();
        assert_eq!(store.remove(Uid(2)), Some(Arc::new('b')));
        assert_eq!(store.entries(), []);
    }

    #[test]
    fn a_sealed_store_makes_no_entry() {
        let store = KeyedStore::new();
        store.seal();
        assert_eq!(store.get_or_create(Uid(1), || Ok::<_, ()>('a')), Ok(None));
    }
}
