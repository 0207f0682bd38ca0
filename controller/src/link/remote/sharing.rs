//! Putting a request's tensors in memory that is shared with its host, which reads them in place.

use std::sync::Arc;

use alongside_arrays::Tensor;
use alongside_protocol::{Operand, Request};
use alongside_transport::SharedHeap;

/// Copies each tensor that `heap` takes there. The others go through the socket.
pub(super) fn share_tensors(request: &mut Request, heap: &SharedHeap) {
    match request {
        Request::Put(_, pieces) => {
            pieces.iter_mut().for_each(|piece| share(&mut piece.tensor, heap))
        }
        Request::Call(call) | Request::TimedCall(call) => {
            for operand in &mut Arc::make_mut(&mut call.arguments).operands {
                if let Operand::Whole(tensor) | Operand::Own(_, tensor) = operand {
                    share(tensor, heap);
                }
            }
        }
        _ => {}
    }
}

fn share(tensor: &mut Tensor, heap: &SharedHeap) {
    let Some(mut buffer) = heap.allocate(tensor.dtype(), tensor.bytes().len()) else { return };
    buffer.append(tensor.bytes());
    if let Ok(shared) = Tensor::from_bytes(tensor.dtype(), tensor.shape().clone(), buffer.freeze())
    {
        *tensor = shared;
    }
}
