//! `_alongside_runtime`, the native module behind `alongside._inside`.
//!
//! | Module | Its part |
//! |---|---|
//! | `interpreter` | passes a host's calls to Python |
//! | `tensor` | copies tensors between the host and Python's buffers |
//! | `values` | checks, packs and writes the items of results |
//! | `stack` | gives deep recursion more stack |
//! | `image` | reads the image's files, and prepares its memory to be shared |

mod image;
mod interpreter;
mod stack;
mod tensor;
mod values;

wit_bindgen::generate!({ world: "runtime", generate_all });

#[pyo3::pymodule]
mod _alongside_runtime {
    use pyo3::prelude::*;

    use crate::alongside::guest::device;
    #[pymodule_export]
    use crate::image::{make_immortal, read_archive, tidy_heap};
    #[pymodule_export]
    use crate::interpreter::{environment, serve};
    #[pymodule_export]
    use crate::stack::{guard_stack, stack_hooks};
    #[pymodule_export]
    use crate::tensor::Handle;
    #[pymodule_export]
    use crate::values::{are_atoms, are_short_texts, dumps, pack};

    #[pyfunction]
    fn device_id() -> u32 {
        device::id()
    }

    #[pyfunction]
    fn device_index() -> u32 {
        device::index()
    }

    #[pyfunction]
    fn device_count() -> u32 {
        device::count()
    }
}
