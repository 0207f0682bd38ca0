//! Copying an instance's state into another, or back into itself.
//!
//! Between calls, an instance is its memory, its globals, its handles and its clock. Its tables
//! cannot change, or its component would have no accessors.
//!
//! | Module | Holds |
//! |---|---|
//! | `access`, `numbers` | reaching those through the component's accessors |
//! | `pages` | copying only what was written of a memory |
//! | `prefault` | giving a new instance the pages that it will write to |
//! | `handles` | making again what handles point to |

mod access;
mod handles;
mod numbers;
mod pages;
mod prefault;

use alongside_protocol::{ErrorKind, Fault};
use wasmtime::Result;

use self::access::Access;
use self::handles::SavedHandles;
use self::pages::SavedMemory;
pub(crate) use self::prefault::LoadedPages;
use super::Sandbox;
use super::failure::Failure;
use crate::runtime::Compiled;

/// All of an instance's state but the contents of its memory.
pub(super) struct State {
    pub(super) memory_bytes: usize,
    globals: Vec<u64>,
    handles: SavedHandles,
    clock_nanos: u64,
    receiver: Option<numbers::Typed>,
}

/// An instance as it was before its constructor.
pub(super) struct Baseline {
    state: State,
    memory: SavedMemory,
    /// What its memories and tables came to. They cannot shrink, so one that has more is no use.
    pub(super) charged_bytes: usize,
}

impl Baseline {
    pub(super) fn size_bytes(&self) -> usize {
        self.memory.size_bytes()
    }
}

impl Sandbox {
    /// Fails, and leaves the instance as it was, if it cannot be copied.
    pub(super) async fn state(&mut self, component: &Compiled) -> Result<State, Failure> {
        let receiver = self.receiver;
        let mut access = self.access(component)?;
        let handles = SavedHandles::of(&mut access).await?;
        Ok(State {
            handles: handles.map_err(|what| refusal(&format!("it holds {what}")))?,
            memory_bytes: access.memory().await?.len(),
            globals: access.globals().await?,
            clock_nanos: access.store.data().capabilities.clocks.now(),
            receiver: match receiver {
                Some(receiver) => Some(access.representation(receiver).await?),
                None => None,
            },
        })
    }

    /// Makes a new instance equal to `parent`, whose state is `state`.
    pub(super) async fn copy(
        &mut self,
        component: &Compiled,
        parent: &mut Self,
        state: &State,
    ) -> Result<(), Failure> {
        self.clear(component).await?;
        self.set_state(component, state).await?;
        let (mut from, mut to) = (parent.access(component)?, self.access(component)?);
        pages::copy(component.engine.layout, from.memory().await?, to.memory().await?).await;
        Ok(())
    }

    /// `None` if the instance cannot be put back as it is now.
    pub(super) async fn baseline(
        &mut self,
        component: &Compiled,
    ) -> Result<Option<Baseline>, Failure> {
        let state = match self.state(component).await {
            Err(Failure::Known(_)) => return Ok(None),
            state => state?,
        };
        let charged_bytes = self.charged_bytes();
        let mut access = self.access(component)?;
        let memory = SavedMemory::of(component.engine.layout, access.memory().await?);
        Ok(memory.map(|memory| Baseline { state, memory, charged_bytes }))
    }

    /// Takes all handles from the guest, and frees what they point to. It gives the memory's size.
    pub(super) async fn clear(&mut self, component: &Compiled) -> Result<usize, Failure> {
        let mut access = self.access(component)?;
        access.take_handles().await?;
        access.store.data_mut().drop_handles();
        Ok(access.memory().await?.len())
    }

    /// Puts an instance that has been [cleared](Self::clear) back to a baseline.
    pub(super) async fn reset(
        &mut self,
        component: &Compiled,
        baseline: &mut Baseline,
    ) -> Result<(), Failure> {
        self.set_state(component, &baseline.state).await?;
        let restored = baseline.memory.restore(self.access(component)?.memory().await?);
        Ok(restored.map_err(wasmtime::Error::from)?)
    }

    async fn set_state(&mut self, component: &Compiled, state: &State) -> Result<(), Failure> {
        let mut access = self.access(component)?;
        access.grow_to(state.memory_bytes).await?;
        access.set_globals(&state.globals).await?;
        let mut receiver = None;
        if let Some(representation) = state.receiver {
            receiver = Some(access.resource(representation).await?);
            // It passed through the guest's table, which must be as new again.
            access.take_handles().await?;
        }
        state.handles.restore(&mut access).await?;
        access.store.data().capabilities.clocks.set(state.clock_nanos);
        self.receiver = receiver;
        Ok(())
    }

    fn access<'a>(&'a mut self, component: &'a Compiled) -> Result<Access<'a>, Fault> {
        let (accessors, indices) = &**component
            .accessors
            .as_ref()
            .map_err(|why| refusal(&format!("its component {why}")))?;
        let store = &mut self.store;
        let function = |index| self.instance?.get_func(&mut *store, index);
        let functions = indices.iter().map(function).collect::<Option<_>>();
        let functions = functions.ok_or_else(|| refusal("it has not been made"))?;
        Ok(Access { store, accessors, functions })
    }
}

pub(super) fn refusal(why: &str) -> Fault {
    Fault::new(ErrorKind::InvalidArgument, format!("the instance cannot be forked, as {why}"))
}
