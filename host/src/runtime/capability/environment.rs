//! The environment variables that an object was given. The host's own are never visible.

use alongside_protocol::Fault;

use super::{Capability, Grant};

pub(crate) struct Environment;

impl Capability for Environment {
    fn grant(grant: &mut Grant<'_>) -> Result<Self, Fault> {
        for (name, value) in &grant.settings.options.environment {
            grant.wasi.env(name, value);
        }
        Ok(Self)
    }
}
