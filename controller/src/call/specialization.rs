//! Fixing a callable's devices and specs ahead of its calls.

use std::fmt;
use std::sync::Arc;

use alongside_arrays::Spec;

use crate::{Error, Placement, Result};

type OutSpecsFn = dyn Fn(&[Spec]) -> Result<Vec<Spec>> + Send + Sync;

/// What [`Callable::specialize`](crate::Callable::specialize) fixes. Each field can be set once.
///
/// Specs stand for the tensors among the arguments or in the result, in the order that they appear
/// there, however they are nested.
#[derive(Clone, Default)]
#[must_use]
pub struct Specialization {
    pub(crate) in_specs: Option<Arc<[Spec]>>,
    pub(crate) out_specs_fn: Option<Arc<OutSpecsFn>>,
    devices: Option<Placement>,
    set_twice: Option<&'static str>,
}

impl Specialization {
    /// Fixes nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// What the tensor arguments must be. A spec without a sharding accepts any.
    pub fn in_specs(self, specs: impl IntoIterator<Item = Spec>) -> Self {
        self.merged(Self { in_specs: Some(specs.into_iter().collect()), ..Self::new() })
    }

    /// What the result's arrays will be, given the specs of the tensor arguments. A spec without a
    /// sharding is split along its first axis over the call's devices.
    ///
    /// With this, the arrays of a [pending](crate::Pending::arrays) call can be passed on at once.
    pub fn out_specs_fn(
        self,
        specs: impl Fn(&[Spec]) -> Result<Vec<Spec>> + Send + Sync + 'static,
    ) -> Self {
        self.merged(Self { out_specs_fn: Some(Arc::new(specs)), ..Self::new() })
    }

    /// Where the calls run, in place of any earlier `on`.
    pub fn devices(self, devices: impl Into<Placement>) -> Self {
        self.merged(Self { devices: Some(devices.into()), ..Self::new() })
    }

    pub(crate) fn placement(&self) -> Option<&Placement> {
        self.devices.as_ref()
    }

    pub(crate) fn check_unplaced(&self) -> Result<()> {
        self.devices.as_ref().map_or(Ok(()), |_| Err(set_twice("devices")))
    }

    pub(crate) fn and(self, more: Self) -> Result<Self> {
        let both = self.merged(more);
        both.set_twice.map(set_twice).map_or(Ok(both), Err)
    }

    fn merged(self, more: Self) -> Self {
        let clashes = [
            ("in_specs", self.in_specs.is_some() && more.in_specs.is_some()),
            ("out_specs_fn", self.out_specs_fn.is_some() && more.out_specs_fn.is_some()),
            ("devices", self.devices.is_some() && more.devices.is_some()),
        ];
        let clash = clashes.into_iter().find_map(|(field, both)| both.then_some(field));
        Self {
            in_specs: self.in_specs.or(more.in_specs),
            out_specs_fn: self.out_specs_fn.or(more.out_specs_fn),
            devices: self.devices.or(more.devices),
            set_twice: self.set_twice.or(more.set_twice).or(clash),
        }
    }
}

fn set_twice(field: &str) -> Error {
    Error::invalid(format!("`{field}` has already been specialized"))
        .help("specialize the original callable instead")
}

impl fmt::Debug for Specialization {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Specialization")
            .field("in_specs", &self.in_specs)
            .field("devices", &self.devices)
            .finish_non_exhaustive()
    }
}
