//! Runs Alongside's guests in WebAssembly sandboxes, one keyed store for each device.
