"""The function that a sandbox runs. This file's text is all that is sent to it."""

from collections.abc import Callable, Sequence

from alongside._colocated import colocated


def with_packages(packages: Sequence[str]) -> Callable[[bytes], tuple[bytes, bytes]]:
    """A function of its own, since the mark that names the packages is on the function."""

    def solution(request: bytes) -> tuple[bytes, bytes]:
        from alongside._inside.grading.sandbox import answer

        return answer(request)

    return colocated(solution, packages=packages)
