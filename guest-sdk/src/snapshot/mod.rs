//! A class's state as bytes: one that names the encoding, and then MessagePack with named fields.
//!
//! `encode` and `decode` are our own because the usual mapping of serde to MessagePack writes
//! `None`, `Some(None)` and `Some(())` alike.

mod decode;
mod encode;
mod marker;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Users keep snapshots, so this encoding must stay readable. Another needs another number.
const MESSAGE_PACK: u8 = 1;

/// Lets a snapshot be restored on another number of devices than it was taken on.
///
/// Implement it inside the [`component`](crate::component) module.
///
/// ```
/// #[alongside_guest::component]
/// mod queue {
///     use alongside_guest::{Reshard, device};
///
///     #[derive(serde::Serialize, serde::Deserialize)]
///     pub struct Queue {
///         jobs: Vec<String>,
///     }
///
///     impl Queue {
///         pub fn new(jobs: Vec<String>) -> Self {
///             Self { jobs }
///         }
///     }
///
///     impl Reshard for Queue {
///         fn reshard(saved: Vec<Self>) -> Result<Self, String> {
///             let all = saved.into_iter().flat_map(|queue| queue.jobs);
///             let own = all.skip(device::index() as usize).step_by(device::count() as usize);
///             Ok(Self { jobs: own.collect() })
///         }
///     }
/// }
/// # fn main() {}
/// ```
pub trait Reshard: Serialize + DeserializeOwned {
    /// Makes this device's state from all that were `saved`, which are in the order of their
    /// devices. [`device`](crate::device) gives its new index and the new count.
    ///
    /// # Errors
    ///
    /// If the states cannot be shared out. The message reaches the caller.
    fn reshard(saved: Vec<Self>) -> Result<Self, String>;
}

/// The body of `alongside-save`.
pub fn save<T: Serialize>(instance: &T) -> Result<Vec<u8>, String> {
    encode::append(vec![MESSAGE_PACK], instance)
        .map_err(|error| format!("the state cannot be serialized: {error}"))
}

/// A value as MessagePack alone.
pub(crate) fn message_pack<T: Serialize>(value: &T) -> Result<Vec<u8>, String> {
    encode::append(Vec::new(), value).map_err(|error| error.to_string())
}

/// The body of `alongside-restore`.
pub fn restore<T: DeserializeOwned>(state: Vec<u8>) -> Result<T, String> {
    let [MESSAGE_PACK, encoded @ ..] = &state[..] else {
        return Err("the state was not saved by a Rust class, or was by a newer SDK".into());
    };
    decode::whole(encoded)
        .map_err(|error| format!("the saved state does not fit the class: {error}"))
}

/// The body of `alongside-reshard`.
pub fn reshard<T: Reshard>(states: Vec<Vec<u8>>) -> Result<T, String> {
    T::reshard(states.into_iter().map(restore).collect::<Result<_, _>>()?)
}
