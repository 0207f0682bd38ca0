//! A call's parameters as Wasmtime takes them, with large ones shared between its devices.
//!
//! Wasmtime's form of a list takes 40 bytes an item, and must be kept for as long as the guest runs.
//! So the first device to get to a large argument converts it, and the others use the same memory.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::sync::{Arc, OnceLock, Weak};
use std::{ptr, slice};

use alongside_protocol::Value;
use alongside_protocol::sync::Mutex;
use smallvec::SmallVec;
use wasmtime::component::Val;

/// An argument whose converted form is smaller than this is converted by each device.
const LEAST_SHARED_BYTES: usize = 64 << 10;

/// The large arguments of one function's running calls, by the address of their `Value`.
#[derive(Default)]
pub(crate) struct SharedArguments(Mutex<Vec<(usize, Weak<Slot>)>>);

#[derive(Default)]
struct Slot {
    converting: Mutex<()>,
    /// With the number of items in its lists.
    converted: OnceLock<(Val, u64)>,
}

/// The parameters for one device.
#[derive(Default)]
pub(super) struct Params<'a> {
    /// All are initialized. Wasmtime wants them side by side, so a shared one is a bitwise copy of
    /// its slot's, which is only ever read.
    vals: SmallVec<[MaybeUninit<Val>; 4]>,
    /// The position of each that is shared, and the slot that owns it.
    shared: Vec<(usize, Arc<Slot>)>,
    /// While a slot lives, no other value can come to have its address.
    _arguments: PhantomData<&'a Value>,
}

impl SharedArguments {
    fn slot(&self, value: &Value) -> Arc<Slot> {
        let (address, mut slots) = (ptr::from_ref(value).addr(), self.0.lock());
        slots.retain(|(_, slot)| slot.strong_count() > 0);
        let known = slots.iter().find(|(other, _)| *other == address);
        known.and_then(|(_, slot)| slot.upgrade()).unwrap_or_else(|| {
            let slot = Arc::default();
            slots.push((address, Arc::downgrade(&slot)));
            slot
        })
    }
}

impl<'a> Params<'a> {
    pub(super) fn push(&mut self, val: Val) {
        self.vals.push(MaybeUninit::new(val));
    }

    /// Adds `value`, which `convert` is called for unless another device has done so. Both give the
    /// number of items in its lists.
    pub(super) fn share<E>(
        &mut self,
        table: &SharedArguments,
        value: &'a Value,
        convert: impl FnOnce() -> Result<(Val, u64), E>,
    ) -> Result<u64, E> {
        let slot = table.slot(value);
        let converting = slot.converting.lock();
        let (val, items) = match slot.converted.get() {
            Some(converted) => converted,
            None => convert().map(|made| slot.converted.get_or_init(|| made))?,
        };
        drop(converting);
        self.shared.push((self.vals.len(), slot.clone()));
        // SAFETY: `MaybeUninit` has the layout of `Val`, and claims nothing that the bytes point to.
        self.vals.push(unsafe { ptr::from_ref(val).cast::<MaybeUninit<Val>>().read() });
        Ok(*items)
    }
}

impl Deref for Params<'_> {
    type Target = [Val];

    fn deref(&self) -> &[Val] {
        // SAFETY: all are initialized. What a shared one points to is kept by its slot, and a `Val`
        // cannot be changed through a shared reference.
        unsafe { slice::from_raw_parts(self.vals.as_ptr().cast(), self.vals.len()) }
    }
}

impl Drop for Params<'_> {
    fn drop(&mut self) {
        for (position, val) in self.vals.iter_mut().enumerate() {
            if self.shared.iter().all(|(shared, _)| *shared != position) {
                // SAFETY: it came from `push`, so it is initialized, and nothing else owns it.
                unsafe { val.assume_init_drop() };
            }
        }
    }
}

/// Whether an argument is large, and the same for every device.
pub(super) fn is_worth_sharing(value: &Value) -> bool {
    converted_bytes(value).is_some_and(|bytes| bytes >= LEAST_SHARED_BYTES)
}

/// Roughly what a value takes once converted, unless a part of it is one device's own.
fn converted_bytes(value: &Value) -> Option<usize> {
    let inside = match value {
        Value::PerDevice(_) | Value::Tensor(_) | Value::Mesh(_) | Value::Sharding(_) => {
            return None;
        }
        Value::String(text) => text.len(),
        // The widest numbers have 8 bytes.
        Value::Packed(bytes) => bytes.len() / 8 * size_of::<Val>(),
        Value::Items(items) => items.iter().map(converted_bytes).sum::<Option<usize>>()?,
        Value::Case(_, payload) => converted_bytes(payload)?,
        _ => 0,
    };
    Some(size_of::<Val>() + inside)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_is_converted_once_for_all_that_hold_it_and_goes_with_the_last() {
        let (table, value, mut conversions) = (SharedArguments::default(), Value::Unit, 0);
        let expected = |device| [Val::U32(device), Val::List(vec![Val::String("shared".into())])];
        for round in 1..=2 {
            let mut each: Vec<_> = (0..64).map(|_| Params::default()).collect();
            for (device, params) in (0..).zip(&mut each) {
                let [own, shared] = expected(device);
                params.push(own);
                let convert = || {
                    conversions += 1;
                    Ok::<_, ()>((shared, 7))
                };
                assert_eq!(params.share(&table, &value, convert), Ok(7));
            }
            (0..).zip(each).for_each(|(device, params)| assert_eq!(*params, expected(device)));
            assert_eq!(conversions, round);
        }
    }

    #[test]
    fn nothing_that_is_small_or_holds_a_devices_own_part_is_shared() {
        let large = || Value::Packed(vec![0; 1 << 20].into());
        assert!(is_worth_sharing(&Value::Items(vec![Value::Unit, large()])));
        assert!(!is_worth_sharing(&Value::String("small".into())));
        for own in [Value::Tensor(0), Value::PerDevice(vec![Value::Unit])] {
            assert!(!is_worth_sharing(&Value::Items(vec![large(), Value::Case(1, own.into())])));
        }
    }
}
