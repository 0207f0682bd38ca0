//! What goes each way once a connection is made.

use alongside_arrays::Device;

use crate::{Notice, OutputLine, Request, Response};

/// From a controller.
#[derive(Clone, Debug, PartialEq)]
pub enum ToHost {
    /// The first message: the id that the host's first device has in the controller's cluster.
    Open(Device),
    /// A request, under a number that its response repeats.
    Request(u64, Request),
    /// A notice.
    Notice(Notice),
}

/// From a host.
#[derive(Clone, Debug, PartialEq)]
pub enum ToController {
    /// The response to the request with this number. Responses come in any order.
    Response(u64, Response),
    /// A line that a guest printed. It comes before the response to the call that printed it.
    Output(OutputLine),
    /// The last message: why the host is ending the connection.
    Goodbye(String),
}
