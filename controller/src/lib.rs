//! Run stateful classes in WebAssembly sandboxes beside every accelerator of a job.
