//! The components that one controller has loaded, and the threads that compile them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;

use alongside_protocol::{ComponentId, ErrorKind, Fault, Responder, Response};
use bytes::Bytes;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::component::Compiled;
use crate::host::Shared;

const MAX_COMPONENTS: usize = 4096;

/// Each compilation uses every core. A few at once only keep a long one from holding up the rest.
const MAX_THREADS: usize = 4;

pub(super) struct Components {
    host: Arc<Shared>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// One that is still being compiled has `None`.
    loaded: FxHashMap<ComponentId, Option<Arc<Compiled>>>,
    waiting: VecDeque<(ComponentId, Bytes, Responder)>,
    threads: usize,
}

impl Components {
    pub(super) fn new(host: Arc<Shared>) -> Arc<Self> {
        Arc::new(Self { host, table: Mutex::default() })
    }

    pub(super) fn load(self: &Arc<Self>, id: ComponentId, bytes: Bytes, respond: Responder) {
        let mut table = self.table.lock();
        if let Err(why) = self.make_room(&mut table) {
            drop(table);
            return respond(Response::Failed(Fault::new(ErrorKind::Limit, why)));
        }
        table.loaded.entry(id).or_default();
        table.waiting.push_back((id, bytes, respond));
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
    fn make_room(self: &Arc<Self>, table: &mut Table) -> Result<(), String> {
        if table.loaded.len() >= MAX_COMPONENTS {
            return Err(format!(
                "the controller has its limit of {MAX_COMPONENTS} components loaded"
            ));
        }
        if table.threads < MAX_THREADS {
            let components = self.clone();
            let thread = thread::Builder::new().name("alongside-load".into());
            thread
                .spawn(move || components.compile_waiting())
                .map_err(|error| format!("cannot start a thread to compile on: {error}"))?;
            table.threads += 1;
        }
        Ok(())
    }

    fn compile_waiting(&self) {
        loop {
            let mut table = self.table.lock();
            let Some((id, bytes, respond)) = table.waiting.pop_front() else {
                table.threads -= 1;
                return;
            };
            let wanted = table.loaded.contains_key(&id);
            drop(table);
            respond(match wanted {
                true => self.compile(id, &bytes),
                false => {
                    Response::Failed(Fault::new(ErrorKind::Deleted, "the component is unloaded"))
                }
            });
        }
    }

    fn compile(&self, id: ComponentId, bytes: &[u8]) -> Response {
        let compiled = self.host.library.load(bytes, &self.host.limits);
        let loaded = &mut self.table.lock().loaded;
        match compiled {
            Ok(compiled) => {
                // It may have been unloaded in the meantime.
                loaded.entry(id).and_modify(|it| *it = Some(compiled.clone()));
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
