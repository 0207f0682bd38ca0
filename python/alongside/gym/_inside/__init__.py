"""The code that runs Python environments in a sandbox. The controller uses parts of it too.

It travels with the user's own code, as the package `_alongside_gym`, so its imports are relative.
Snapshots name that package and `batch.Environments`.
"""
