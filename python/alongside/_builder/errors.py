"""Why a guest cannot be built."""


class BuildError(Exception):
    """A mistake in the guest, with what to do about it."""

    def __init__(self, problem: str, advice: str) -> None:
        super().__init__(f"{problem}\n  help: {advice}")


class MissingToolError(BuildError):
    """The guest may be sound, but this machine cannot build it."""
