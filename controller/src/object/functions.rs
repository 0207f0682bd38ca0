//! The objects that serve a component's functions: one for each choice of options.

use std::sync::{Arc, Weak};

use alongside_protocol::Options;
use rustc_hash::FxHashMap;

use super::ObjectState;

#[derive(Default)]
pub(super) struct FunctionObjects {
    /// Those whose instances keep state from one call to the next.
    kept: FxHashMap<Arc<Options>, Arc<ObjectState>>,
    /// Those with the option `fresh`, which only order calls. They go with their last callable or call.
    fresh: FxHashMap<Arc<Options>, Weak<ObjectState>>,
}

impl FunctionObjects {
    pub(super) fn get_or_create(
        &mut self,
        options: Arc<Options>,
        create: impl FnOnce(Arc<Options>) -> Arc<ObjectState>,
    ) -> Arc<ObjectState> {
        if !options.fresh {
            return self.kept.entry(options.clone()).or_insert_with(|| create(options)).clone();
        }
        if let Some(object) = self.fresh.get(&options).and_then(Weak::upgrade) {
            return object;
        }
        if self.fresh.len() == self.fresh.capacity() {
            self.fresh.retain(|_, object| object.strong_count() > 0);
            // With half of the table free, sweeping costs a constant amount for each new entry.
            self.fresh.reserve(self.fresh.len());
        }
        let object = create(options.clone());
        self.fresh.insert(options, Arc::downgrade(&object));
        object
    }
}
