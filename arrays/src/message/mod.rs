//! The scope of one serialized value, as `Cluster::encode` writes it.
//!
//! Within a scope, equal device lists, meshes and shardings are serialized once, and large byte
//! buffers travel beside the message. Outside any, everything serializes in full. Serde passes no
//! context to `Serialize` and `Deserialize`, so a scope is thread-local.
//!
//! What is written in one scope must be read in one scope, whole and in the same order.

mod axes;
pub mod bulk;
mod once;

use std::cell::RefCell;
use std::fmt::Display;
use std::mem::ManuallyDrop;
use std::thread::LocalKey;

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize};

pub(crate) use self::axes::Axes;
pub(crate) use self::once::{Once, Sent};
use self::once::{Received, Written};

/// It is empty outside a scope, so it needs no destructor. Without one it can still be used by an
/// exit handler or another thread-local's destructor, which may close a cluster or drop an object.
type State<T> = ManuallyDrop<RefCell<Option<T>>>;

thread_local! {
    static WRITER: State<Writer> = const { ManuallyDrop::new(RefCell::new(None)) };
    static READER: State<Reader> = const { ManuallyDrop::new(RefCell::new(None)) };
}

#[derive(Default)]
struct Writer {
    written: Written,
    bulk: Vec<Bytes>,
    first_error: Option<String>,
}

struct Reader {
    received: Received,
    bulk: Vec<Option<Bytes>>,
    device_count: Option<u32>,
    first_error: Option<String>,
}

/// Runs `serialize` in a new scope, and returns its result with the buffers that it set aside.
pub fn write<R>(serialize: impl FnOnce() -> R) -> (R, Vec<Bytes>) {
    let _scope = Scope::enter(&WRITER, Writer::default());
    let result = serialize();
    (result, with(&WRITER, |writer| std::mem::take(&mut writer.bulk)).unwrap_or_default())
}

/// As [`write()`], where the error is the first that went through [`refuse`], if any did.
pub fn try_write<R, E: Display>(
    serialize: impl FnOnce() -> Result<R, E>,
) -> Result<(R, Vec<Bytes>), String> {
    let (result, bulk) = write(|| {
        serialize().map_err(|error| {
            let refusal = with(&WRITER, |writer| writer.first_error.take()).flatten();
            refusal.unwrap_or_else(|| error.to_string())
        })
    });
    Ok((result?, bulk))
}

/// Makes a serializer's error, and keeps its text for [`try_write`], as postcard drops it.
pub fn refuse<E: serde::ser::Error>(why: impl Display) -> E {
    with(&WRITER, |writer| {
        writer.first_error.get_or_insert_with(|| why.to_string());
    });
    E::custom(why)
}

/// Runs `deserialize` in a new scope, with the buffers that [`write()`] returned. Given a
/// `device_count`, ids at or beyond it are refused.
///
/// The error is the first that went through [`reject`], if any did.
pub fn read<R, E: Display>(
    device_count: Option<u32>,
    bulk: Vec<Bytes>,
    deserialize: impl FnOnce() -> Result<R, E>,
) -> Result<R, String> {
    let bulk = bulk.into_iter().map(Some).collect();
    let reader = Reader { received: Received::default(), bulk, device_count, first_error: None };
    let _scope = Scope::enter(&READER, reader);
    deserialize().map_err(|error| {
        let rejection = with(&READER, |reader| reader.first_error.take()).flatten();
        rejection.unwrap_or_else(|| format!("the bytes are damaged, or of another type ({error})"))
    })
}

/// Makes a deserializer's error, and keeps its text for [`read`], as postcard drops it.
pub fn reject<E: serde::de::Error>(why: impl Display) -> E {
    let why = why.to_string();
    with(&READER, |reader| {
        reader.first_error.get_or_insert_with(|| why.clone());
    });
    E::custom(why)
}

pub(crate) fn device_count() -> Option<u32> {
    with(&READER, |reader| reader.device_count).flatten()
}

type Slot<T> = LocalKey<State<T>>;

/// Uses the state of the innermost scope, if there is one.
fn with<T, R>(slot: &'static Slot<T>, f: impl FnOnce(&mut T) -> R) -> Option<R> {
    slot.with(|state| state.borrow_mut().as_mut().map(f))
}

fn is_reading() -> bool {
    with(&READER, |_| ()).is_some()
}

/// Restores the enclosing scope when dropped, even by a panic.
struct Scope<T: 'static> {
    slot: &'static Slot<T>,
    enclosing: Option<T>,
}

impl<T> Scope<T> {
    fn enter(slot: &'static Slot<T>, state: T) -> Self {
        Self { slot, enclosing: slot.with(|it| it.replace(Some(state))) }
    }
}

impl<T> Drop for Scope<T> {
    fn drop(&mut self) {
        self.slot.with(|it| it.replace(self.enclosing.take()));
    }
}

/// How a value appears within a scope: in full, or as an index into one of the scope's tables.
#[derive(Serialize, Deserialize)]
enum Entry<T> {
    Inline(T),
    Index(usize),
}

impl<'de, T: Deserialize<'de>> Entry<T> {
    /// Reads an entry within a scope, and the bare value outside any.
    fn read<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if is_reading() {
            Self::deserialize(deserializer)
        } else {
            T::deserialize(deserializer).map(Self::Inline)
        }
    }
}
