//! Which messages a small one may pass while they are still being sent.

use smallvec::SmallVec;

use super::{ToController, ToHost};
use crate::{ArrayId, CallId, ComponentId, Notice, Operand, Request, Response, Uid};

/// Something that two messages may have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Object(Uid),
    Call(CallId),
    Array(ArrayId),
    Component(ComponentId),
}

/// A message stays behind any earlier one that holds a key that it needs.
#[derive(Clone, Debug, Default)]
pub struct Order {
    pub(super) holds: SmallVec<[Key; 2]>,
    pub(super) needs: SmallVec<[Key; 2]>,
    /// Whether it stays behind all earlier messages.
    pub(super) last: bool,
}

impl Order {
    fn needs(&mut self, key: Key) -> &mut Self {
        self.needs.push(key);
        self
    }

    fn holds(&mut self, key: Key) -> &mut Self {
        self.holds.push(key);
        self
    }

    /// An array may be named before it exists, but not before the call that promises it.
    fn needs_maker_of(&mut self, array: ArrayId) -> &mut Self {
        match array {
            ArrayId::Result(call, _) => self.needs(Key::Call(call)),
            ArrayId::Put(_) => self,
        }
    }
}

impl From<&ToHost> for Order {
    fn from(message: &ToHost) -> Self {
        let mut order = Self::default();
        match message {
            ToHost::Open(_) | ToHost::Request(_, Request::Census | Request::Read(..)) => {}
            ToHost::Request(_, Request::Close) => order.last = true,
            ToHost::Request(_, Request::Load(id, _)) => _ = order.holds(Key::Component(*id)),
            ToHost::Request(_, Request::Put(id, _)) => _ = order.holds(Key::Array(*id)),
            ToHost::Request(_, Request::Remove(uid, _)) => _ = order.needs(Key::Object(*uid)),
            ToHost::Request(_, Request::Call(call)) => {
                order
                    .needs(Key::Object(call.uid))
                    .holds(Key::Object(call.uid))
                    .holds(Key::Call(call.id));
                let constructor = call.blueprint.iter().flat_map(|it| &it.arguments.operands);
                for operand in call.arguments.operands.iter().chain(constructor) {
                    if let Operand::Array(id, _) = operand {
                        order.needs_maker_of(*id).holds(Key::Array(*id));
                    }
                }
            }
            ToHost::Notice(Notice::Cancel(id)) => _ = order.needs(Key::Call(*id)),
            ToHost::Notice(Notice::Delete(id, _)) => {
                _ = order.needs_maker_of(*id).needs(Key::Array(*id))
            }
            ToHost::Notice(Notice::Unload(id)) => _ = order.needs(Key::Component(*id)),
        }
        order
    }
}

impl From<&ToController> for Order {
    fn from(message: &ToController) -> Self {
        let last =
            matches!(message, ToController::Goodbye(_) | ToController::Response(_, Response::Done));
        Self { last, ..Self::default() }
    }
}
