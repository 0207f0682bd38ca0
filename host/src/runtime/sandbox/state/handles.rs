//! A guest's handles, as they can be given to another instance.

use wasmtime::Result;

use super::access::Access;
use super::numbers::Entry;
use crate::runtime::capability::{Capabilities, Duplicate};

/// Each entry of the table, and how to make again what it points to, if that is the host's.
pub(super) struct SavedHandles(Vec<(Entry, Option<Duplicate>)>);

impl SavedHandles {
    /// The inner error names something that the guest holds and that cannot be copied.
    pub(super) async fn of(access: &mut Access<'_>) -> Result<Result<Self, &'static str>> {
        let entries = access.take_handles().await?;
        access.give_handles(&entries).await?;
        let guest = access.store.data_mut();
        let save = |entry: Entry| {
            let duplicate = |ty| Capabilities::duplicate(guest, ty, entry.representation.number);
            Ok((entry, entry.host_type.map(duplicate).transpose()?))
        };
        Ok(entries.into_iter().map(save).collect::<Result<_, _>>().map(Self))
    }

    /// Gives them to a guest whose table has just been emptied.
    pub(super) async fn restore(&self, access: &mut Access<'_>) -> Result<()> {
        let mut entries = Vec::with_capacity(self.0.len());
        for (entry, duplicate) in &self.0 {
            let mut entry = *entry;
            if let Some(duplicate) = duplicate {
                entry.representation.number = duplicate(access.store.data_mut())?;
            }
            entries.push(entry);
        }
        access.give_handles(&entries).await
    }
}
