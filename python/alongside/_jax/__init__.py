"""Working with JAX, which is optional.

`arrays`, `exchange` and `xla` import JAX, so other modules import them only where they are used.
"""
