//! Which messages a small one may pass while they are still being sent.

use alongside_protocol::{
    ArrayId, Call, CallId, ComponentId, Notice, Operand, Request, Response, ToController, ToHost,
    Uid,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Something that two messages may have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Key {
    Object(Uid),
    Call(CallId),
    Array(ArrayId),
    Component(ComponentId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Access {
    Uses,
    /// It makes, alters or ends the thing.
    Changes,
}

/// What a message touches. Two that touch the same thing keep their order, unless both only use it.
#[derive(Clone, Debug, Default)]
pub struct Order {
    touches: SmallVec<[(Key, Access); 3]>,
    /// Whether it stays behind all earlier messages.
    last: bool,
    /// Whether it answers a read.
    pub(crate) shards: bool,
}

/// What the messages that are still waiting touch, and how many of them do.
#[derive(Debug, Default)]
pub(crate) struct PendingAccesses(FxHashMap<(Key, Access), usize>);

impl Order {
    fn touch(&mut self, key: Key, access: Access) {
        self.touches.push((key, access));
        // An array may be named before it exists, but not before the call that promises it.
        if let Key::Array(ArrayId::Result(maker, _)) = key {
            self.touches.push((Key::Call(maker), Access::Uses));
        }
    }

    fn touch_all_of(&mut self, call: &Call) {
        self.touch(Key::Object(call.uid), Access::Changes);
        self.touch(Key::Call(call.id), Access::Changes);
        if let Some(blueprint) = &call.blueprint {
            self.touch(Key::Component(blueprint.component), Access::Uses);
        }
        let constructor = call.blueprint.iter().flat_map(|blueprint| &blueprint.arguments.operands);
        for operand in call.arguments.operands.iter().chain(constructor) {
            if let Operand::Array(id, _) = operand {
                self.touch(Key::Array(*id), Access::Uses);
            }
        }
    }
}

impl From<&ToHost> for Order {
    fn from(message: &ToHost) -> Self {
        use Access::{Changes, Uses};
        let mut order = Self::default();
        match message {
            ToHost::Open(_) | ToHost::Request(_, Request::Census | Request::Clock) => {}
            ToHost::Request(_, Request::Close) => order.last = true,
            ToHost::Request(_, Request::Call(call) | Request::TimedCall(call)) => {
                order.touch_all_of(call)
            }
            ToHost::Request(_, Request::Remove(uid, _)) => order.touch(Key::Object(*uid), Changes),
            ToHost::Request(_, Request::Read(id, _)) => order.touch(Key::Array(*id), Uses),
            ToHost::Request(_, Request::Put(id, _)) | ToHost::Notice(Notice::Delete(id, _)) => {
                order.touch(Key::Array(*id), Changes);
            }
            ToHost::Request(_, Request::Load(id, _)) | ToHost::Notice(Notice::Unload(id)) => {
                order.touch(Key::Component(*id), Changes);
            }
            ToHost::Request(_, Request::Bind(id, binding)) => {
                order.touch(Key::Component(*id), Changes);
                order.touch(Key::Component(binding.image), Uses);
            }
            // It need only follow the call itself, and not those that wait for its results.
            ToHost::Notice(Notice::Cancel(id)) => order.touch(Key::Call(*id), Uses),
        }
        order
    }
}

impl From<&ToController> for Order {
    fn from(message: &ToController) -> Self {
        let last =
            matches!(message, ToController::Goodbye(_) | ToController::Response(_, Response::Done));
        let shards = matches!(message, ToController::Response(_, Response::Shards(_)));
        Self { last, shards, ..Self::default() }
    }
}

impl PendingAccesses {
    /// Whether a new message must stay behind those that are waiting, if any are.
    pub(crate) fn hold_back(&self, order: &Order) -> bool {
        let pending = |key, access| self.0.contains_key(&(key, access));
        let clashes = |&(key, access): &(Key, Access)| {
            pending(key, Access::Changes)
                || (access == Access::Changes && pending(key, Access::Uses))
        };
        order.last || order.touches.iter().any(clashes)
    }

    pub(crate) fn add(&mut self, order: &Order) {
        order.touches.iter().for_each(|touch| *self.0.entry(*touch).or_default() += 1);
    }

    pub(crate) fn remove(&mut self, order: &Order) {
        for touch in &order.touches {
            if let Some(count) = self.0.remove(touch).filter(|count| *count > 1) {
                self.0.insert(*touch, count - 1);
            }
        }
    }
}
