//! What a host will hold, as flags.

use alongside::Builder;
use bytesize::ByteSize;
use clap::Args;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[derive(Clone, Copy, Debug, Default, Args)]
#[command(next_help_heading = "Limits of the host")]
pub(crate) struct Limits {
    /// Live instances, over all devices [default: 2048]
    #[arg(long, value_name = "N")]
    max_instances: Option<u32>,

    /// Memory of all instances together [default: half of the machine's]
    #[arg(long, value_name = "SIZE")]
    max_guest_memory: Option<ByteSize>,

    /// Memory of all arrays together [default: half of the machine's]
    #[arg(long, value_name = "SIZE")]
    max_array_memory: Option<ByteSize>,

    /// Size of a component [default: 256MiB]
    #[arg(long, value_name = "SIZE")]
    max_component_size: Option<ByteSize>,

    /// Size of a call's arguments or a device's result, without tensors [default: 256MiB]
    #[arg(long, value_name = "SIZE")]
    max_message_size: Option<ByteSize>,

    /// Items of all lists in a device's arguments or result [default: 4000000]
    #[arg(long, value_name = "N")]
    max_list_items: Option<u64>,

    /// Depth of nested types, up to 100 [default: 64]
    #[arg(long, value_name = "N")]
    max_nesting: Option<u32>,
}

impl Limits {
    /// Sets the limits that were given, and leaves the rest as they are.
    pub(crate) fn apply(self, host: Builder) -> Builder {
        let bytes = |size: Option<ByteSize>| size.map(|it| it.as_u64());
        let host = self.max_instances.into_iter().fold(host, Builder::max_instances);
        let host = self.max_list_items.into_iter().fold(host, Builder::max_list_items);
        let host = self.max_nesting.into_iter().fold(host, Builder::max_nesting);
        let host =
            bytes(self.max_guest_memory).into_iter().fold(host, Builder::max_guest_memory_bytes);
        let host =
            bytes(self.max_array_memory).into_iter().fold(host, Builder::max_array_memory_bytes);
        let host =
            bytes(self.max_component_size).into_iter().fold(host, Builder::max_component_bytes);
        bytes(self.max_message_size).into_iter().fold(host, Builder::max_message_bytes)
    }
}

/// Every guest's files count against this process, for which the usual 1,024 is far too few.
pub(crate) fn raise_open_files() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
}
