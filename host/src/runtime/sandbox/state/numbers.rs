//! Values that cross to or from an accessor as one number, and do their work as they cross.
//!
//! Wasmtime shows an instance's memory and its table of handles only to code that lifts or lowers
//! a value. That interface is the one behind its derive macros. It may change with Wasmtime's major
//! version, so this file is the only one that uses it.

use std::mem::{self, MaybeUninit};
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};

use wasmtime::component::__internal::wasmtime_environ::component::{
    TypeResourceTable, TypeResourceTableIndex,
};
use wasmtime::component::__internal::{
    CanonicalAbiInfo, InstanceType, InterfaceType, LiftContext, LowerContext,
};
use wasmtime::component::{ComponentType, Lift, Lower, ResourceAny, ResourceType};
use wasmtime::{Result, ValRaw, bail, ensure};

use crate::runtime::sandbox::guest::MAX_HANDLES;

/// Stands for a `u64` in a function's type.
pub(super) struct Number<T>(pub(super) T);

pub(super) trait Argument: Send + Sync {
    fn lower<T>(&self, cx: &mut LowerContext<'_, T>) -> Result<u64>;
}

pub(super) trait Answer: Sized + Send + Sync {
    fn lift(cx: &mut LiftContext<'_>, number: u64) -> Result<Self>;
}

// SAFETY: it has the layout of a `u64`, and is accepted only where one is.
unsafe impl<T: Send + Sync> ComponentType for Number<T> {
    type Lower = <u64 as ComponentType>::Lower;
    const ABI: CanonicalAbiInfo = u64::ABI;
    const MAY_REQUIRE_REALLOC: bool = false;

    fn typecheck(ty: &InterfaceType, types: &InstanceType<'_>) -> Result<()> {
        u64::typecheck(ty, types)
    }
}

// SAFETY: all writing is left to `u64`.
unsafe impl<A: Argument> Lower for Number<A> {
    fn linear_lower_to_flat<T>(
        &self,
        cx: &mut LowerContext<'_, T>,
        ty: InterfaceType,
        dst: &mut MaybeUninit<Self::Lower>,
    ) -> Result<()> {
        self.0.lower(cx)?.linear_lower_to_flat(cx, ty, dst)
    }

    fn linear_lower_to_memory<T>(
        &self,
        cx: &mut LowerContext<'_, T>,
        ty: InterfaceType,
        offset: usize,
    ) -> Result<()> {
        self.0.lower(cx)?.linear_lower_to_memory(cx, ty, offset)
    }
}

// SAFETY: all reading is left to `u64`.
unsafe impl<A: Answer> Lift for Number<A> {
    fn linear_lift_from_flat(
        cx: &mut LiftContext<'_>,
        ty: InterfaceType,
        src: &Self::Lower,
    ) -> Result<Self> {
        u64::linear_lift_from_flat(cx, ty, src).and_then(|number| A::lift(cx, number)).map(Self)
    }

    fn linear_lift_from_memory(
        cx: &mut LiftContext<'_>,
        ty: InterfaceType,
        bytes: &[u8],
    ) -> Result<Self> {
        u64::linear_lift_from_memory(cx, ty, bytes).and_then(|number| A::lift(cx, number)).map(Self)
    }
}

impl Argument for u64 {
    fn lower<T>(&self, _: &mut LowerContext<'_, T>) -> Result<u64> {
        Ok(*self)
    }
}

impl Answer for u64 {
    fn lift(_: &mut LiftContext<'_>, number: u64) -> Result<Self> {
        Ok(number)
    }
}

/// Finds out where the instance's memory lies.
#[derive(Default)]
pub(super) struct MemoryFinder(AtomicPtr<u8>, AtomicUsize);

impl MemoryFinder {
    pub(super) fn found(&self) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(self.0.load(Relaxed), self.1.load(Relaxed))
    }
}

impl Argument for Arc<MemoryFinder> {
    fn lower<T>(&self, cx: &mut LowerContext<'_, T>) -> Result<u64> {
        let memory = cx.as_slice_mut();
        self.1.store(memory.len(), Relaxed);
        self.0.store(memory.as_mut_ptr(), Relaxed);
        Ok(0)
    }
}

/// A number together with the type of a resource, as all instances of one component know that.
#[derive(Clone, Copy)]
pub(super) struct Typed {
    pub(super) ty: TypeResourceTableIndex,
    pub(super) number: u32,
}

impl Argument for Typed {
    fn lower<T>(&self, _: &mut LowerContext<'_, T>) -> Result<u64> {
        Ok(u64::from(self.ty.as_u32()) << 32 | u64::from(self.number))
    }
}

impl Answer for Typed {
    fn lift(_: &mut LiftContext<'_>, both: u64) -> Result<Self> {
        let ty = TypeResourceTableIndex::from_u32((both >> 32).try_into()?);
        Ok(Self { ty, number: (both & u64::from(u32::MAX)).try_into()? })
    }
}

/// A guest's own resource that the host holds crosses as its type and representation.
impl Argument for ResourceAny {
    fn lower<T>(&self, cx: &mut LowerContext<'_, T>) -> Result<u64> {
        let own = cx.options().instance;
        // The host got it from one of these, so the search ends among them.
        let is_its = |ty: &_| {
            matches!(cx.types[*ty], TypeResourceTable::Concrete { instance, .. } if instance == own)
                && cx.resource_type(*ty) == self.ty()
        };
        let Some(ty) = all_types().find(is_its) else { bail!("the resource has no type") };
        ensure!(
            cx.instance().resource_owned_by_own_instance(ty),
            "the resource is not the guest's"
        );
        let mut lowered = MaybeUninit::new(ValRaw::u32(0));
        self.linear_lower_to_flat(cx, InterfaceType::Borrow(ty), &mut lowered)?;
        // SAFETY: it was made initialized.
        Typed { ty, number: unsafe { lowered.assume_init() }.get_u32() }.lower(cx)
    }
}

/// Takes the handle with this type and index from the guest, for the host.
impl Answer for ResourceAny {
    fn lift(cx: &mut LiftContext<'_>, both: u64) -> Result<Self> {
        let Typed { ty, number } = Typed::lift(cx, both)?;
        Self::linear_lift_from_flat(cx, InterfaceType::Own(ty), &ValRaw::u32(number))
    }
}

/// Gives the guest a handle to each of these representations. It crosses as the last handle.
pub(super) struct NewHandles(pub(super) Vec<Typed>);

impl Argument for NewHandles {
    fn lower<T>(&self, cx: &mut LowerContext<'_, T>) -> Result<u64> {
        self.0.iter().try_fold(0, |_, &Typed { ty, number }| {
            Typed { ty, number: cx.guest_resource_lower_own(ty, number)? }.lower(cx)
        })
    }
}

/// Takes the handle with this type and index from the guest, and runs no destructor.
pub(super) struct Forgotten;

impl Answer for Forgotten {
    fn lift(cx: &mut LiftContext<'_>, both: u64) -> Result<Self> {
        let Typed { ty, number } = Typed::lift(cx, both)?;
        cx.guest_resource_lift_own(ty, number).map(|_| Self)
    }
}

/// An entry of a guest's table of handles.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) index: u32,
    pub(super) representation: Typed,
    /// `None` for a resource that the guest defines itself.
    pub(super) host_type: Option<ResourceType>,
}

/// Takes all of the guest's handles, in order, and leaves its table as new.
impl Answer for Vec<Entry> {
    fn lift(cx: &mut LiftContext<'_>, _: u64) -> Result<Self> {
        let own = cx.options().instance;
        let mut entries = Self::new();
        for index in 1..=u32::try_from(MAX_HANDLES.next_power_of_two() * 2)? {
            // Asking searches the table, so it is done ever more rarely.
            if index.is_power_of_two() {
                let state = cx.instance_mut();
                let table = state.instance_state(own).handle_table();
                if table.is_empty() {
                    drop(mem::take(table));
                    return Ok(entries);
                }
            }
            entries.extend(take(cx, index)?);
        }
        bail!("the guest has handles that cannot be found")
    }
}

/// The table tells only whether an entry has a given type, so this tries each in turn.
fn take(cx: &mut LiftContext<'_>, index: u32) -> Result<Option<Entry>> {
    let (own, types) = (cx.options().instance, cx.types);
    let is_own = |ty: &_| matches!(types[*ty], TypeResourceTable::Concrete { instance, .. } if instance == own);
    for ty in all_types().filter(is_own) {
        match cx.guest_resource_lift_own(ty, index) {
            Ok((number, _, defined_by)) => {
                let host_type = defined_by.is_none().then(|| cx.resource_type(ty));
                return Ok(Some(Entry { index, representation: Typed { ty, number }, host_type }));
            }
            Err(error) => match error.to_string() {
                why if why.contains("used with the wrong type") => {}
                why if why.starts_with("unknown handle index") => break,
                _ => return Err(error),
            },
        }
    }
    Ok(None)
}

/// Wasmtime does not say how many there are, so a search must be sure to end at one of them.
fn all_types() -> impl Iterator<Item = TypeResourceTableIndex> {
    (0..).map(TypeResourceTableIndex::from_u32)
}
