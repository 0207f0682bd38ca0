"""Builds a component from colocated classes and functions.

The `alongside` binary carries this package and `_inside`, so they may use only the standard
library, and nothing else of `alongside` than `_guest_api` and `_colocated`.
"""
