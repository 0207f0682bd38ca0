"""Threads on an interpreter that has one stack. docs/python-stdlib.md says what works."""
