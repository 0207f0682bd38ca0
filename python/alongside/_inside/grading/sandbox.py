"""Answers a request. Importing it makes the state that the option `fresh` returns to."""

from __future__ import annotations

import gc
import linecache
import marshal
import sys

from alongside._inside.grading import forms, watch
from alongside._inside.grading.process import Process

_process = Process()
_FORMS = {**forms.FORMS, "program": _process.run_program}


def answer(request: bytes) -> tuple[bytes, bytes]:
    """A JSON object, and a program's output.

    Args:
        request: The workarounds that are wanted, a form's name, and that form's arguments.
    """
    wanted, form, *arguments = marshal.loads(request)
    encode, process = forms.encode, _process
    process.start()
    if wanted:
        from alongside._inside.grading import workarounds

        workarounds.install(wanted)
    fields = _FORMS[form](*arguments)
    process.stop()
    more = {
        "printed": process.streams.printed.decode(errors="replace"),
        "notes": watch.notes,
    }
    reply = f"{{{process.ending or fields}, {encode(more)[1:]}"
    return reply.encode(), bytes(process.streams.output)


def _warm_up() -> None:
    """Python rewrites a function's instructions in its first runs, which each call would repeat."""
    code = "from typing import List\nimport math\ndef f(x: List[int]): return sorted(x)"
    for _ in range(4):
        answer(marshal.dumps(([], "function", code, "f", [[[1]]])))
        answer(marshal.dumps(([], "check", code, "assert f([1]) == [1]")))
    del sys.modules["solution"], sys.modules["__main__"]
    linecache.clearcache()


watch.install()
_warm_up()
gc.collect()
gc.freeze()
