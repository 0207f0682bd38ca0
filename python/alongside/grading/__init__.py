"""Grades untrusted Python solutions, each in a new sandbox. docs/guides/grading.md is the manual.

Examples:
    >>> import alongside.grading
    >>> line = {"code": "print(int(input()) + 1)", "tests": [{"stdin": "41", "stdout": "42"}]}
    >>> with alongside.Cluster.local() as cluster:
    ...     [grade.score for grade in alongside.grading.Grader(cluster).grade([line])]
    [1.0]
"""

from alongside.grading._grader import Grader
from alongside.grading._grades import Grade, pass_at_k
from alongside.grading._reading import read_solutions
from alongside.grading._solutions import InputError, Solution

__all__ = ["Grade", "Grader", "InputError", "Solution", "pass_at_k", "read_solutions"]

for _name in __all__:
    globals()[_name].__module__ = __name__
