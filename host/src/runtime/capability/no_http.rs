//! What stands for `http` in a host that is built without that feature.

use alongside_protocol::Fault;

use super::{Capability, Grant};

pub(crate) struct Http;

impl Capability for Http {
    fn grant(Grant { runtime, settings, .. }: &mut Grant<'_>) -> Result<Self, Fault> {
        runtime.origins.grant(&settings.options.http_origins).map(|_| Self)
    }
}
