//! The components that a new connection must make again.

use alongside_protocol::{Binding, ComponentId, Notice, Request, ToHost};
use bytes::Bytes;
use rustc_hash::FxHashMap;

/// What a link's host should have. A component stays here until it is unloaded, even if a
/// host refused it.
#[derive(Default)]
pub(super) struct Components {
    loads: FxHashMap<ComponentId, Load>,
    /// The image of each binding.
    images: FxHashMap<ComponentId, ComponentId>,
}

/// A compiled component, and the bindings that use it as their image.
#[derive(Clone)]
pub(super) struct Load {
    pub(super) bytes: Bytes,
    pub(super) bindings: FxHashMap<ComponentId, Binding>,
    /// Whether it has been unloaded, and is kept only for its bindings.
    pub(super) unloaded: bool,
}

impl Components {
    /// Takes note of a message that is on its way to the host.
    pub(super) fn record(&mut self, message: &ToHost) {
        match message {
            ToHost::Request(_, Request::Load(id, bytes)) => {
                let bindings = FxHashMap::default();
                self.loads.insert(*id, Load { bytes: bytes.clone(), bindings, unloaded: false });
            }
            ToHost::Request(_, Request::Bind(id, binding)) => {
                // The host refuses one whose image is gone.
                if let Some(image) = self.loads.get_mut(&binding.image)
                    && !image.unloaded
                {
                    image.bindings.insert(*id, binding.clone());
                    self.images.insert(*id, binding.image);
                }
            }
            ToHost::Notice(Notice::Unload(id)) => self.unload(*id),
            _ => {}
        }
    }

    pub(super) fn loads(&self) -> impl Iterator<Item = (ComponentId, &Load)> {
        self.loads.iter().map(|(id, load)| (*id, load))
    }

    /// Whether a message is a call that constructs an object from a binding.
    pub(super) fn constructs_from_binding(&self, message: &ToHost) -> bool {
        let ToHost::Request(_, Request::Call(call) | Request::TimedCall(call)) = message else {
            return false;
        };
        call.blueprint
            .as_ref()
            .is_some_and(|blueprint| self.images.contains_key(&blueprint.component))
    }

    fn unload(&mut self, id: ComponentId) {
        let image = self.images.remove(&id);
        let loaded = image.unwrap_or(id);
        let Some(load) = self.loads.get_mut(&loaded) else { return };
        match image {
            Some(_) => drop(load.bindings.remove(&id)),
            None => load.unloaded = true,
        }
        if load.unloaded && load.bindings.is_empty() {
            self.loads.remove(&loaded);
        }
    }
}
