//! Calls Alongside's objects from XLA's foreign function interface, on CPU and CUDA.
//!
//! Each platform has one handler, [`cpu_handler`] or [`cuda_handler`], for all objects and methods.
//! A custom call to it has this form:
//!
//! | Part | Holds |
//! |---|---|
//! | attribute `site` | what [`Site::register`] gave: the class, the method and the shapes |
//! | first operand, aliased to the first result | the [`Handle`] that [`pin`] gave: the object and its devices |
//! | next operand, unless the call is [alone](Participants::Alone) | this XLA device's rank, as a `u32` |
//! | other operands and results | the numbers, lists of numbers and tensors in the arguments and the result, in order |
//!
//! So a compiled program names no object, and serves all of a class.
//!
//! `cpu` and `cuda` move a `frame`'s buffers. A program's devices wait at a `rendezvous`, and
//! one of them makes the `call`, from its `arguments` to its `results`. An `interrupt` ends it.

#[cfg(target_endian = "big")]
compile_error!("XLA's buffers are read as little-endian, which is how tensors are kept");

mod abi;
mod arguments;
mod call;
mod cpu;
mod cuda;
mod data;
mod float_mode;
mod frame;
mod idle_thread;
mod interrupt;
mod numbers;
mod objects;
mod rendezvous;
mod results;
mod shards;
mod site;

pub use self::abi::{Handler, layout};
pub use self::cpu::cpu_handler;
pub use self::cuda::cuda_handler;
pub use self::interrupt::{interrupt, watch_for_interrupts};
pub use self::objects::{
    Handle, class_fingerprint, close_clusters_after, forget, forget_closed, pin,
};
pub use self::site::{BufferSpec, Participants, Partitioning, Site, is_array};

use alongside::{Error, ErrorKind};

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

/// The error for a custom call that was not built from its site.
fn malformed(part: &str) -> Error {
    invalid(format!("the custom call's {part} do not fit the method that it names"))
}
