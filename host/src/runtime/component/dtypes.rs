//! Refusing a tensor whose dtype came after the interface that a guest was built for.

use alongside_protocol::{ErrorKind, Fault, Value};

use super::Compiled;
use crate::runtime::Invocation;

impl Compiled {
    pub(crate) fn check_dtypes(&self, invocation: &Invocation<'_>) -> Result<(), Fault> {
        if self.knows_narrow_dtypes {
            return Ok(());
        }
        let narrow = invocation.tensors.iter().enumerate().find_map(|(nth, argument)| {
            let dtype = argument.as_ref()?.shard.tensor().dtype();
            dtype.is_narrow().then_some((nth, dtype))
        });
        let Some((nth, dtype)) = narrow else { return Ok(()) };
        let mut params = invocation.export.signature.params.iter().zip(invocation.arguments);
        let param = params.find(|(_, value)| holds_tensor(value, nth));
        let place = param.map(|(param, _)| format!("`{}`: ", param.name)).unwrap_or_default();
        let help = match self.interpreter {
            Some(_) => "convert the array to float32, or pass a view of it as uint8",
            None => "build the guest again with a newer SDK, or convert the array",
        };
        let message = format!(
            "{place}the guest cannot take a tensor of {dtype}, as it imports version 1.0.0 of \
             alongside:guest/arrays, and that dtype came with 1.1.0\n  help: {help}"
        );
        Err(Fault::new(ErrorKind::InvalidArgument, message))
    }
}

fn holds_tensor(value: &Value, nth: usize) -> bool {
    match value {
        Value::Tensor(own) => *own == nth,
        Value::Items(parts) | Value::PerDevice(parts) => {
            parts.iter().any(|part| holds_tensor(part, nth))
        }
        Value::Case(_, payload) => holds_tensor(payload, nth),
        _ => false,
    }
}
