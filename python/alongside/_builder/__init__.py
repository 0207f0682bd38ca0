"""Builds a component from colocated classes and functions.

The `alongside` binary carries this package, `_inside` and `_packages`. So they may use only the
standard library, each other, `_guest_api` and `_colocated`.
"""
