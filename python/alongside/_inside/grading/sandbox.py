"""Answers a request. Importing it makes the state that the option `fresh` returns to."""

from __future__ import annotations

import gc
import marshal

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


watch.install()
gc.freeze()
