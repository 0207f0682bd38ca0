"""Threads on an interpreter that has one stack. docs/reference/python-stdlib.md says what works."""
