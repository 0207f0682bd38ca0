//! Whether a link has a connection, and the messages that it has sent or has yet to send.

use std::sync::Arc;

use alongside_protocol::sync::MutexGuard;
use alongside_protocol::{Binding, Reply, ToHost, Unsupported, Version};
use alongside_transport::{ConnectionWriter, MessageEncoder, Outgoing, SendError, Side};
use rustc_hash::FxHashMap;

use crate::link::remote::components::Components;
use crate::link::remote::receiver::Receiver;

/// After this many messages in a row that nobody waited for, more are likely to follow.
pub(super) const BURST: usize = 8;

pub(super) struct State {
    pub(super) phase: Phase,
    /// The requests that have been sent.
    pub(super) unanswered: FxHashMap<u64, Reply>,
    /// What a new connection must load.
    pub(super) components: Components,
    /// Set by a `Close`. A request that raced with it must not open a session that none would end.
    pub(super) closed: bool,
    /// How many messages have been sent since a caller last waited.
    pub(super) sent_since_wait: usize,
}

pub(super) enum Phase {
    Up(Connected),
    /// With the cause.
    Down(String),
    /// With what is to be sent once the host has loaded the components again.
    Connecting(Vec<Queued>),
}

/// A connection that is up.
#[derive(Clone)]
pub(super) struct Connected {
    pub(super) encoder: MessageEncoder,
    pub(super) writer: Arc<ConnectionWriter>,
    pub(super) receiver: Arc<Receiver>,
}

/// A request's number, and what to do with its answer. A notice has none.
pub(super) type Awaited = Option<(u64, Reply)>;

/// It is not encoded, since the host's version and limits are not known yet.
pub(super) type Queued = (ToHost, Awaited);

/// What came of encoding a message, and the encoder that was used.
pub(super) type Prepared = (MessageEncoder, Result<Outgoing, SendError>);

/// Why a message has been neither sent nor queued.
pub(super) enum Unsent {
    /// The host would not take it.
    Refused(SendError),
    /// There is no connection, for this cause.
    Down(String),
}

impl Connected {
    /// Adds a message to those that wait for the next write.
    pub(super) fn push(&self, message: &ToHost) -> Result<(), SendError> {
        self.encoder.encode(message).map(|encoded| self.writer.queue().push(encoded))
    }
}

impl State {
    pub(super) fn new() -> Self {
        Self {
            phase: Phase::Connecting(Vec::new()),
            unanswered: FxHashMap::default(),
            components: Components::default(),
            closed: false,
            sent_since_wait: 0,
        }
    }

    /// Sends a message, or queues it while the link connects. Otherwise it is given back.
    pub(super) fn send(
        &mut self,
        (encoder, encoded): Prepared,
        (message, awaited): Queued,
    ) -> Option<(Queued, Unsent)> {
        match &mut self.phase {
            Phase::Up(connected) => {
                // The connection may have been replaced while the message was being encoded.
                let encoded = if encoder == connected.encoder {
                    encoded
                } else {
                    connected.encoder.encode(&message)
                };
                match check_bindings(&self.components, &message, connected.encoder.version)
                    .and(encoded)
                {
                    Ok(encoded) => connected.writer.queue().push(encoded),
                    Err(error) => return Some(((message, awaited), Unsent::Refused(error))),
                }
                self.unanswered.extend(awaited);
                self.sent_since_wait += 1;
            }
            Phase::Connecting(queued) => queued.push((message, awaited)),
            Phase::Down(cause) => return Some(((message, awaited), Unsent::Down(cause.clone()))),
        }
        None
    }

    /// Lets go of the state, and then writes what has been sent. A write costs more than a call, so a
    /// burst is written a batch at a time.
    pub(super) fn flush(state: MutexGuard<'_, Self>) {
        if let Phase::Up(Connected { writer, .. }) = &state.phase {
            let (writer, in_burst) = (writer.clone(), state.sent_since_wait > BURST);
            drop(state);
            if in_burst { writer.flush_later() } else { writer.flush() }
        }
    }
}

/// Refuses an object of a binding on a host that came back too old to be sent that binding. The host
/// itself could only say that it lacks the component.
fn check_bindings(
    components: &Components,
    message: &ToHost,
    version: Version,
) -> Result<(), SendError> {
    let cause = Unsupported { feature: Binding::FEATURE, needed: Version::V2 };
    if version < cause.needed && components.constructs_from_binding(message) {
        return Err(SendError::Unsupported { cause, peer: Side::Host, version });
    }
    Ok(())
}
