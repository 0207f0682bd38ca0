"""Why a package cannot be added."""


class PackageError(Exception):
    """A failure, with what to do about it."""

    def __init__(self, problem: str, advice: str) -> None:
        super().__init__(f"{problem}\n  help: {advice}")


class RefusedError(PackageError):
    """What was asked for is wrong, so trying again does not help."""
