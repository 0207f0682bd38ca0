//! Calls Alongside's objects from XLA's foreign function interface, on CPU and CUDA.
