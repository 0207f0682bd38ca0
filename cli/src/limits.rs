//! What a host will hold, as flags.

use alongside::Builder;
use alongside_protocol as protocol;
use bytesize::ByteSize;
use clap::Args;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[derive(Clone, Copy, Debug, Args)]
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
    /// The limits that were given, and `defaults` for the rest.
    pub(crate) fn over(self, defaults: protocol::Limits) -> protocol::Limits {
        let bytes = |size: Option<ByteSize>, default| size.map_or(default, |it| it.as_u64());
        protocol::Limits {
            instances: self.max_instances.unwrap_or(defaults.instances),
            guest_memory_bytes: bytes(self.max_guest_memory, defaults.guest_memory_bytes),
            array_memory_bytes: bytes(self.max_array_memory, defaults.array_memory_bytes),
            component_bytes: bytes(self.max_component_size, defaults.component_bytes),
            message_bytes: bytes(self.max_message_size, defaults.message_bytes),
            list_items: self.max_list_items.unwrap_or(defaults.list_items),
            nesting: self.max_nesting.unwrap_or(defaults.nesting),
        }
    }

    /// Sets the limits of an embedded host.
    pub(crate) fn apply(self, host: Builder) -> Builder {
        let limits = self.over(alongside_host::Config::new(1).limits);
        host.max_instances(limits.instances)
            .max_guest_memory_bytes(limits.guest_memory_bytes)
            .max_array_memory_bytes(limits.array_memory_bytes)
            .max_component_bytes(limits.component_bytes)
            .max_message_bytes(limits.message_bytes)
            .max_list_items(limits.list_items)
            .max_nesting(limits.nesting)
    }
}

/// Every guest's files count against this process, for which the usual 1,024 is far too few.
pub(crate) fn raise_open_files() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
}

/// Has a file that would pass `ulimit -f` be an error for whoever writes it, and not the process's end.
pub(crate) fn survive_large_files() {
    // SAFETY: no handler is installed, so no code runs on the signal.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

/// Under `ulimit -v`, keeps the C library from taking 64 MiB of addresses for each thread.
pub(crate) fn spare_addresses() {
    #[cfg(target_env = "gnu")]
    if getrlimit(Resource::As).current.is_some() {
        // SAFETY: it only sets a number, which later threads go by.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 4) };
    }
}
