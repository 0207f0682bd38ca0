//! Counting what is held against a limit.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use alongside_protocol::{ErrorKind, Fault};
use bytesize::ByteSize;

/// What a budget counts, which decides the error for passing it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Scope {
    OneGuest,
    AllGuests,
    Arrays,
    Instances,
    Mappings,
}

/// An amount that may be held at once.
#[derive(Debug)]
pub(crate) struct Budget {
    scope: Scope,
    limit: u64,
    used: AtomicU64,
    parent: Option<Arc<Budget>>,
}

/// A part of a budget, given back when dropped.
#[derive(Debug)]
pub(crate) struct Charge {
    budget: Arc<Budget>,
    amount: u64,
}

impl Budget {
    pub(crate) fn new(scope: Scope, limit: u64) -> Arc<Self> {
        Arc::new(Self { scope, limit, used: AtomicU64::new(0), parent: None })
    }

    /// A budget whose charges count against this one as well.
    pub(crate) fn child(self: &Arc<Self>, scope: Scope, limit: u64) -> Arc<Self> {
        Arc::new(Self { scope, limit, used: AtomicU64::new(0), parent: Some(self.clone()) })
    }

    pub(crate) fn used(&self) -> u64 {
        self.used.load(Relaxed)
    }

    pub(crate) fn left(&self) -> u64 {
        self.limit - self.used()
    }

    /// What would be left if nothing else counted against the parent.
    pub(crate) fn left_if_alone(&self) -> u64 {
        let limit = self.parent.as_ref().map_or(self.limit, |parent| parent.limit.min(self.limit));
        limit.saturating_sub(self.used())
    }

    pub(crate) fn charge(self: &Arc<Self>, amount: usize) -> Result<Charge, Fault> {
        let mut charge = Charge::empty(self);
        charge.grow(amount)?;
        Ok(charge)
    }

    fn take(&self, amount: u64) -> Result<(), Fault> {
        let fits = |used: u64| used.checked_add(amount).filter(|total| *total <= self.limit);
        self.used
            .fetch_update(Relaxed, Relaxed, fits)
            .map_err(|used| self.refusal(used, amount))?;
        let Some(parent) = &self.parent else { return Ok(()) };
        parent.take(amount).inspect_err(|_| _ = self.used.fetch_sub(amount, Relaxed))
    }

    fn give_back(&self, amount: u64) {
        self.used.fetch_sub(amount, Relaxed);
        if let Some(parent) = &self.parent {
            parent.give_back(amount);
        }
    }

    fn refusal(&self, used: u64, wanted: u64) -> Fault {
        let (kind, name) = match self.scope {
            Scope::OneGuest => (ErrorKind::OutOfMemory, "the instance's memory limit"),
            Scope::AllGuests => (ErrorKind::OutOfMemory, "the host's limit on all guests' memory"),
            Scope::Arrays => (ErrorKind::Limit, "the host's limit on array memory"),
            Scope::Instances => {
                let message = format!(
                    "the host's limit of {} live instances is reached; close some objects, or raise \
                     its `max_instances`",
                    self.limit
                );
                return Fault::new(ErrorKind::Limit, message);
            }
            Scope::Mappings => {
                let message = "another instance would pass the system's limit on memory mappings; \
                               close some objects, or raise `vm.max_map_count` with sysctl";
                return Fault::new(ErrorKind::Limit, message);
            }
        };
        let [limit, used, wanted] = [self.limit, used, wanted].map(ByteSize);
        Fault::new(
            kind,
            format!("{name} is {limit}; {used} was in use, and {wanted} more was needed"),
        )
    }
}

impl Charge {
    pub(crate) fn empty(budget: &Arc<Budget>) -> Self {
        Self { budget: budget.clone(), amount: 0 }
    }

    pub(crate) fn amount(&self) -> usize {
        self.amount.try_into().unwrap_or(usize::MAX)
    }

    pub(crate) fn grow(&mut self, amount: usize) -> Result<(), Fault> {
        self.budget.take(amount as u64)?;
        self.amount += amount as u64;
        Ok(())
    }

    /// Takes over another charge against the same budget.
    pub(crate) fn join(&mut self, mut other: Self) {
        self.amount += mem::take(&mut other.amount);
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.give_back(self.amount);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_can_be_filled_exactly_and_is_given_back_on_drop() {
        let budget = Budget::new(Scope::Arrays, 100);
        let charges = [budget.charge(60).unwrap(), budget.charge(40).unwrap()];
        assert_eq!(budget.charge(1).unwrap_err().kind, ErrorKind::Limit);
        assert!(budget.charge(usize::MAX).is_err());
        drop(charges);
        assert_eq!(budget.used(), 0);
    }

    #[test]
    fn a_refusal_names_the_limit_that_was_passed_and_charges_neither() {
        let host = Budget::new(Scope::AllGuests, 100);
        let [one, other] = [(); 2].map(|()| host.child(Scope::OneGuest, 80));
        let _held = one.charge(70).unwrap();
        assert!(
            one.charge(20).unwrap_err().message.starts_with("the instance's memory limit is 80 B")
        );
        assert!(other.charge(40).unwrap_err().message.contains("all guests' memory is 100 B"));
        assert_eq!([host.used(), one.used(), other.used()], [70, 70, 0]);
    }
}
