"""Working with JAX, which is optional.

Other packages may import `detect`, `keys` and `tracing` at the top of a file. The rest may import
JAX, so they are imported only where they are used.
"""
