"""Native packages for Python guests: where they are kept, and how they are built.

The `alongside` binary carries this folder, so importing it needs only the standard library.
"""
