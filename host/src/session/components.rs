//! The components that one controller has loaded, and the threads that compile them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;

use alongside_protocol::sync::Mutex;
use alongside_protocol::{Binding, ComponentId, ErrorKind, Fault, Reply, Response};
use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::host::HostState;
use crate::runtime::{Compiled, Wanted};

const MAX_COMPONENTS: usize = 4096;

/// Each compilation uses every core. A few at once only keep a long one from holding up the rest.
const MAX_THREADS: usize = 4;

pub(super) struct Components {
    host: Arc<HostState>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// One that is still being compiled has `None`.
    loaded: FxHashMap<ComponentId, Option<Arc<Compiled>>>,
    waiting: VecDeque<(ComponentId, Bytes, Reply)>,
    threads: usize,
}

impl Table {
    fn check_room(&self) -> Result<(), Fault> {
        if self.loaded.len() < MAX_COMPONENTS {
            return Ok(());
        }
        let message = format!("the controller has its limit of {MAX_COMPONENTS} components loaded");
        Err(Fault::new(ErrorKind::Limit, message))
    }
}

impl Components {
    pub(super) fn new(host: Arc<HostState>) -> Arc<Self> {
        Arc::new(Self { host, table: Mutex::default() })
    }

    pub(super) fn load(self: &Arc<Self>, id: ComponentId, bytes: Bytes, reply: Reply) {
        let mut table = self.table.lock();
        if let Err(fault) = self.make_room(&mut table) {
            drop(table);
            return reply.fail(fault);
        }
        table.loaded.entry(id).or_default();
        table.waiting.push_back((id, bytes, reply));
    }

    /// Makes a component of an interpreter that is loaded and a user's program. It compiles nothing.
    pub(super) fn bind(&self, id: ComponentId, binding: Binding) -> Result<Response, Fault> {
        let missing = || Fault::new(ErrorKind::Deleted, "the Python interpreter is not loaded");
        let image = self.get(binding.image).ok_or_else(missing)?;
        let bound = Arc::new(image.bind(binding, &self.host.runtime.limits)?);
        let mut table = self.table.lock();
        table.check_room()?;
        table.loaded.insert(id, Some(bound.clone()));
        Ok(Response::Loaded(bound.exports.clone()))
    }

    pub(super) fn get(&self, id: ComponentId) -> Option<Arc<Compiled>> {
        self.table.lock().loaded.get(&id).cloned().flatten()
    }

    pub(super) fn unload(&self, id: ComponentId) {
        let unloaded = self.table.lock().loaded.remove(&id);
        drop(unloaded); // Unmapping its code takes a while, so not under the lock.
    }

    pub(super) fn clear(&self) {
        let unloaded = std::mem::take(&mut self.table.lock().loaded);
        drop(unloaded);
    }

    pub(super) fn len(&self) -> usize {
        self.table.lock().loaded.len()
    }

    /// Sees to it that one more component has a place, and a thread that will come to it.
    fn make_room(self: &Arc<Self>, table: &mut Table) -> Result<(), Fault> {
        let refusal = |why: String| Fault::new(ErrorKind::Limit, why);
        table.check_room()?;
        if table.threads < MAX_THREADS {
            let components = self.clone();
            let thread = thread::Builder::new().name("alongside-load".into());
            thread.spawn(move || components.compile_waiting()).map_err(|error| {
                refusal(format!("cannot start a thread to compile on: {error}"))
            })?;
            table.threads += 1;
        }
        Ok(())
    }

    fn compile_waiting(&self) {
        loop {
            let mut table = self.table.lock();
            let Some((id, bytes, reply)) = table.waiting.pop_front() else {
                table.threads -= 1;
                return;
            };
            drop(table);
            reply.send(self.compile(id, &bytes));
        }
    }

    fn compile(&self, id: ComponentId, bytes: &[u8]) -> Response {
        let wanted = Wanted(&|| self.table.lock().loaded.contains_key(&id));
        let compiled = wanted.check().and_then(|()| self.host.runtime.compile(bytes, wanted));
        let loaded = &mut self.table.lock().loaded;
        match compiled {
            Ok(compiled) => {
                // It may have been unloaded in the meantime.
                loaded.entry(id).and_modify(|entry| *entry = Some(compiled.clone()));
                Response::Loaded(compiled.exports.clone())
            }
            Err(fault) => {
                if loaded.get(&id).is_some_and(Option::is_none) {
                    loaded.remove(&id);
                }
                Response::Failed(fault)
            }
        }
    }
}
