//! Where the guest is running.
//!
//! In a method or function, [`index`] and [`count`] describe that call's devices. In a constructor
//! or destructor they describe the devices that the object was first placed on. Natively the guest
//! is on device 0, alone, until a test calls `testing::set_device`.

#[cfg(target_arch = "wasm32")]
use crate::bindings::device as facts;
#[cfg(not(target_arch = "wasm32"))]
use crate::testing as facts;

/// The device's id, which is unique in the cluster.
pub fn id() -> u32 {
    facts::id()
}

/// The device's position among the call's devices, from 0.
pub fn index() -> u32 {
    facts::index()
}

/// How many devices the call runs on.
pub fn count() -> u32 {
    facts::count()
}
