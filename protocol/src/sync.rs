//! Locks that a forked child can go on making and using.
//!
//! `parking_lot` queues the waiters of all its locks in one table for the process. A child inherits
//! that table with whatever parts of it other threads had locked, and then hangs on a lock of its
//! own. The standard library's locks share nothing. These wrap them without poisoning, because a
//! panic fails one request and must not fail all later ones.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};
pub use std::sync::{MutexGuard, RwLockReadGuard, RwLockWriteGuard};
use std::sync::{PoisonError, TryLockError};

/// As [`std::sync::Mutex`].
#[derive(Debug, Default)]
pub struct Mutex<T>(std::sync::Mutex<T>);

impl<T> Mutex<T> {
    /// An unlocked one.
    pub const fn new(value: T) -> Self {
        Self(std::sync::Mutex::new(value))
    }

    /// Waits for the lock.
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the lock if it is free.
    #[inline]
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }
}

impl<T> From<T> for Mutex<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

/// As [`std::sync::RwLock`].
#[derive(Debug, Default)]
pub struct RwLock<T>(std::sync::RwLock<T>);

impl<T> RwLock<T> {
    /// An unlocked one.
    pub const fn new(value: T) -> Self {
        Self(std::sync::RwLock::new(value))
    }

    /// Waits for a shared lock.
    #[inline]
    pub fn read(&self) -> RwLockReadGuard<'_, T> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for the only lock.
    pub fn write(&self) -> RwLockWriteGuard<'_, T> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A static of which each process has its own. A forked child starts from the default, and never
/// touches or drops its parent's, whose locks may be held and whose threads are gone.
#[derive(Debug, Default)]
pub struct PerProcess<T>(AtomicPtr<(u32, T)>);

impl<T: Default + Send + Sync> PerProcess<T> {
    /// One that no process has used yet.
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    /// This process's value.
    pub fn get(&'static self) -> &'static T {
        let process = fork_depth();
        loop {
            let latest = self.0.load(Acquire);
            // SAFETY: it is null, or was leaked below and is never freed or written to.
            match unsafe { latest.as_ref() } {
                Some((owner, value)) if *owner == process => return value,
                _ => {
                    let own = Box::leak(Box::new((process, T::default())));
                    _ = self.0.compare_exchange(latest, own, AcqRel, Acquire);
                }
            }
        }
    }
}

/// How many forks lie between this process and the one in which this was first called. Unlike the
/// process's id, it takes no system call to know.
#[inline]
pub fn fork_depth() -> u32 {
    static DEPTH: AtomicU32 = AtomicU32::new(0);
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    extern "C" fn in_child() {
        DEPTH.fetch_add(1, Relaxed);
    }
    // Not a `Once`, which a child could inherit half done. Counting a fork twice does no harm.
    if !REGISTERED.load(Acquire) {
        // SAFETY: the handler only adds to an atomic, which is safe to do between fork and exec.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        REGISTERED.store(true, Release);
    }
    DEPTH.load(Relaxed)
}

/// A number that changes whenever this process forks, in both the parent and the child.
pub fn fork_count() -> u32 {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    extern "C" fn count() {
        COUNT.fetch_add(1, AcqRel);
    }
    if !REGISTERED.load(Acquire) {
        // SAFETY: as in `fork_depth`.
        unsafe { libc::pthread_atfork(Some(count), Some(count), Some(count)) };
        REGISTERED.store(true, Release);
    }
    COUNT.load(Acquire)
}
