//! Putting a request's tensors where its host can read them for as long as it needs.

use std::sync::Arc;

use alongside_arrays::Tensor;
use alongside_protocol::{ErrorKind, Fault, Operand, Request};
use alongside_transport::SharedHeap;

/// Copies each tensor that `heap` takes there, for the host to read in place. The others go through
/// the socket, which may take longer than a caller waits, so none of those stays borrowed.
pub(super) fn share_tensors(
    request: &mut Request,
    heap: impl Fn() -> Option<SharedHeap>,
) -> Result<(), Fault> {
    match request {
        Request::Put(_, pieces) => {
            for piece in pieces.iter_mut().filter(|piece| may_be_copied(&piece.tensor)) {
                share(&mut piece.tensor, heap().as_ref())?;
            }
        }
        Request::Call(call) | Request::TimedCall(call) => {
            for nth in 0..call.arguments.operands.len() {
                if let Operand::Whole(tensor) | Operand::Own(_, tensor) =
                    &call.arguments.operands[nth]
                    && may_be_copied(tensor)
                    && let Operand::Whole(tensor) | Operand::Own(_, tensor) =
                        &mut Arc::make_mut(&mut call.arguments).operands[nth]
                {
                    share(tensor, heap().as_ref())?;
                }
            }
        }
        _ => {}
    }
    Ok(())
}

fn may_be_copied(tensor: &Tensor) -> bool {
    tensor.is_borrowed() || tensor.bytes().len() >= SharedHeap::SMALLEST_BYTES
}

fn share(tensor: &mut Tensor, heap: Option<&SharedHeap>) -> Result<(), Fault> {
    let shared = match heap.and_then(|heap| heap.allocate(tensor.dtype(), tensor.bytes().len())) {
        Some(mut buffer) => {
            buffer.append(tensor.bytes());
            Tensor::from_bytes(tensor.dtype(), tensor.shape().clone(), buffer.freeze())
        }
        None => tensor.clone().into_owned(),
    };
    *tensor = shared.map_err(|error| Fault::new(ErrorKind::Limit, error.to_string()))?;
    Ok(())
}
