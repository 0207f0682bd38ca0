"""Each module here runs under the name of a standard one that CPython does not build for WASI."""
