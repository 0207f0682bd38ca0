//! The example components that come with the library, as `example:NAME`.

use bytes::Bytes;

use crate::{Result, names};

pub(crate) const PREFIX: &str = "example:";

const EXAMPLES: &[(&str, &[u8])] = &[
    ("cartpole", include_bytes!("../../bundled/cartpole.wasm")),
    ("copy", include_bytes!("../../bundled/copy.wasm")),
    ("counter", include_bytes!("../../bundled/counter.wasm")),
    ("moments", include_bytes!("../../bundled/moments.wasm")),
];

pub(crate) fn example(name: &str) -> Result<Bytes> {
    match names::find(EXAMPLES.iter(), |(name, _)| name, name) {
        Some((_, bytes)) => Ok(Bytes::from_static(bytes)),
        None => Err(names::unknown("example", name, EXAMPLES.iter().map(|(name, _)| *name))),
    }
}
