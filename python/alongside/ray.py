"""A host on each node of a Ray cluster. docs/guides/clusters.md has the manual."""

try:
    import cryptography as _cryptography  # noqa: F401
    import ray as _ray  # noqa: F401
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError(
        f"`alongside.ray` needs `{missing.name}`\n  help: install `alongside[ray]`",
        name=missing.name,
    ) from missing

from alongside._ray.start import start

__all__ = ["start"]

start.__module__ = __name__
