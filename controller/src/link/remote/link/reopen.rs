//! Bringing a link up on a new connection, once the host has the link's components again.

use std::mem;
use std::sync::Arc;

use alongside_protocol::{
    ComponentId, ErrorKind, Notice, Reply, Request, Response, ToHost, printable,
};

use super::RemoteLink;
use super::state::{Connected, Phase, State, Unsent};
use crate::link::remote::components::Load;
use crate::link::remote::dial::Connection;

impl RemoteLink {
    /// Opens a session and sends the components. The last answer brings the link up.
    pub(super) fn open_session(self: &Arc<Self>, connection: &Connection) {
        let Connection { encoder, writer, receiver, .. } = connection;
        let connected =
            Connected { encoder: *encoder, writer: writer.clone(), receiver: receiver.clone() };
        let loads: Vec<_> =
            self.state.lock().components.loads().map(|(id, load)| (id, load.clone())).collect();
        let unloaded = loads.iter().filter(|(_, load)| load.unloaded).map(|(id, _)| *id).collect();

        _ = connected.push(&ToHost::Open(self.first_device));
        let (link, ready) = (self.clone(), connected.clone());
        let replies = Reply::gather(loads.len(), move |responses| {
            link.warn_of_refusals(responses);
            link.bring_up(&ready, unloaded);
        });
        for ((id, load), reply) in loads.into_iter().zip(replies) {
            self.reload(&connected, id, load, reply);
        }
        writer.flush();
    }

    /// Sends a component and then its bindings, which a host takes only once their image is compiled.
    fn reload(self: &Arc<Self>, connected: &Connected, id: ComponentId, load: Load, reply: Reply) {
        let Load { bytes, bindings, .. } = load;
        let (link, same_connection) = (self.clone(), connected.clone());
        let loaded = Reply::new(move |response| {
            if let Response::Failed(fault) = response {
                return reply.fail(fault);
            }
            let warner = link.clone();
            let replies = Reply::gather(bindings.len(), move |responses| {
                warner.warn_of_refusals(responses);
                reply.send(Response::Done);
            });
            for ((id, binding), reply) in bindings.into_iter().zip(replies) {
                link.send_ahead(&same_connection, Request::Bind(id, binding), reply);
            }
            same_connection.writer.flush();
        });
        self.send_ahead(connected, Request::Load(id, bytes), loaded);
    }

    /// Sends a request ahead of those that wait for the link to come up.
    fn send_ahead(&self, connected: &Connected, request: Request, reply: Reply) {
        let number = self.number();
        match connected.encoder.encode(&ToHost::Request(number, request)) {
            Ok(encoded) => {
                self.state.lock().unanswered.insert(number, reply);
                connected.writer.queue().push(encoded);
            }
            Err(error) => reply.fail(error.into()),
        }
    }

    fn warn_of_refusals(&self, responses: Vec<Response>) {
        for response in responses {
            if let Response::Failed(fault) = response
                && fault.kind != ErrorKind::HostLost
            {
                let (host, cause) = (&self.dialer.address, printable(&fault.message, 500));
                tracing::warn!(%host, cause, "a host that is back does not take a component that it had");
            }
        }
    }

    /// Sends what has been waiting, if the connection is still there. The `unloaded` images were sent
    /// only for their bindings.
    fn bring_up(&self, connected: &Connected, unloaded: Vec<ComponentId>) {
        let mut state = self.state.lock();
        let mut refused = Vec::new();
        if !connected.writer.queue().is_closed()
            && let Phase::Connecting(queued) =
                mem::replace(&mut state.phase, Phase::Up(connected.clone()))
        {
            for (message, awaited) in queued {
                let prepared = (connected.encoder, connected.encoder.encode(&message));
                if let Some(((_, Some((_, reply))), Unsent::Refused(error))) =
                    state.send(prepared, (message, awaited))
                {
                    refused.push((reply, error));
                }
            }
            // Last, because a binding in the queue may use one of these.
            for id in unloaded {
                _ = connected.push(&ToHost::Notice(Notice::Unload(id)));
            }
        }
        State::flush(state);
        for (reply, error) in refused {
            reply.fail(self.refusal(error));
        }
    }
}
