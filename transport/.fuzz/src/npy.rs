//! Any bytes as an `.npy` file, and as a pipe that carries one.

#![no_main]

// The command's crate links Wasmtime, so its two modules are built here by themselves.
#[path = "../../../cli/src/npy/header.rs"]
mod header;
#[allow(dead_code)]
#[path = "../../../cli/src/npy/reader.rs"]
mod reader;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [file, pipe] = [Some(bytes.len() as u64), None].map(|size| reader::decode(bytes, size).ok());
    let parts = |tensor: alongside::Tensor| {
        (tensor.dtype(), tensor.shape().clone(), tensor.bytes().clone())
    };
    assert_eq!(file.map(parts), pipe.map(parts), "a file and a pipe were read differently");
});
