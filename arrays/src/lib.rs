//! Dtypes, shapes, meshes and shardings for Alongside.
