"""Takes a thread off the stack, and puts it back where that is possible.

A frame can be made again if all its state is in its variables: it waits in a plain call that
starts a statement, outside any `for`, `with` or `except` block. Its function is then called
again, given its variables, and moved to that line, as a debugger's `jump` does.
"""

from __future__ import annotations

import contextvars
import dis
import functools
import inspect
import itertools
import sys
from types import CodeType, FrameType, MethodType
from typing import Any, NamedTuple, NoReturn

_monitoring: Any = vars(sys)["monitoring"]
_TOOL = 4  # CPython reserves 0, 1, 2 and 5 for debuggers and profilers.

_CALLS = {"CALL", "CALL_KW", "CALL_FUNCTION_EX"}
# With the loads, these compute arguments, and may safely run twice.
_REPEATABLE = {
    *("PUSH_NULL", "NOP", "EXTENDED_ARG", "BUILD_TUPLE", "BUILD_LIST", "BUILD_MAP", "DICT_MERGE"),
    *("BINARY_OP", "UNARY_NEGATIVE"),
}
# What CPython itself does on the way through a handler.
_BOOKKEEPING = {dis.opmap[name] for name in ("PUSH_EXC_INFO", "COPY", "POP_EXCEPT", "RERAISE")}

# A frame, and the offset of the instruction that it waits in.
Place = tuple[FrameType, int]

_leaving: set[FrameType] = set()
_entering: list[Place] = []


class Unwinding(BaseException):
    """Passes through a thread's frames, none of which can catch it."""


class _Call(NamedTuple):
    line: int
    variable: str
    attributes: list[str]


def unwind(places: list[Place]) -> NoReturn:
    """Leaves the frames without running their handlers, as their thread has not ended."""
    for frame, _ in places:
        # An import that is left half done would block the next one.
        if not frame.f_code.co_filename.startswith("<frozen importlib"):
            _leaving.add(frame)
            _monitoring.set_local_events(_TOOL, frame.f_code, _monitoring.events.INSTRUCTION)
    raise Unwinding


def settle() -> None:
    """Ends an unwinding or a return to the stack."""
    for frame in (*_leaving, *(frame for frame, _ in _entering)):
        _monitoring.set_local_events(_TOOL, frame.f_code, 0)
    _leaving.clear()
    _entering.clear()


def can_return(places: list[Place]) -> bool:
    """Whether these frames, innermost first, can be made again. The first starts from its top."""
    for (callee, _), (caller, offset) in itertools.pairwise(places):
        call = _plain_call(caller.f_code, offset)
        if call is None or _code_called(caller, call) is not callee.f_code:
            return False
    return True


def prepare_return(places: list[Place]) -> None:
    """The next call of the outermost frame's function goes on where the frames were."""
    _entering[:] = places
    for frame, _ in places:
        _monitoring.set_local_events(_TOOL, frame.f_code, _monitoring.events.LINE)


@functools.lru_cache(maxsize=256)
def _plain_call(code: CodeType, offset: int) -> _Call | None:
    suspends = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
    if code.co_flags & suspends or code.co_cellvars:
        return None
    bytecode: Any = dis.Bytecode(code)
    *before, call = [each for each in bytecode if each.offset <= offset]
    handlers = bytecode.exception_entries
    if (
        call.opname not in _CALLS
        or any(entry.start <= offset < entry.end and entry.depth for entry in handlers)
        or any(each.opname == "FOR_ITER" and offset < each.argval for each in before)
    ):
        return None
    statement = [call]
    while before[-1].opname in _REPEATABLE or before[-1].opname.startswith("LOAD_"):
        if statement[0].is_jump_target:
            break
        statement.insert(0, before.pop())
    while statement[0].opname == "NOP" and statement[1].starts_line:
        del statement[0]
    if (
        not statement[0].starts_line
        or sum(dis.stack_effect(each.opcode, each.arg) for each in statement) != 1
    ):
        return None
    first, *rest = [each for each in statement if each.opname not in ("NOP", "EXTENDED_ARG")]
    if not isinstance(first.argval, str):
        return None
    attributes = []
    for each in rest:
        if each.opname != "LOAD_ATTR":
            break
        attributes.append(each.argval)
    return _Call(statement[0].line_number, first.argval, attributes)


def _code_called(frame: FrameType, call: _Call) -> CodeType | None:
    """The code that a call starts, unless C code with a state of its own is in between."""
    scope = frame.f_locals if call.variable in frame.f_locals else frame.f_globals
    try:
        function = functools.reduce(getattr, call.attributes, scope[call.variable])
    except Exception:
        return None
    while isinstance(function, functools.partial | MethodType):
        if isinstance(function, MethodType):
            function = function.__func__
        elif isinstance(getattr(function.func, "__self__", None), contextvars.Context):
            function = function.args[0] if function.args else None  # As `asyncio.to_thread` has.
        else:
            function = function.func
    return getattr(function, "__code__", None)


def _on_instruction(code: CodeType, offset: int) -> None:
    if sys._getframe(1) in _leaving and code.co_code[offset] not in _BOOKKEEPING:
        raise Unwinding


def _on_line(code: CodeType, line: int) -> None:
    if not _entering or code is not _entering[-1][0].f_code:
        return
    frame, (old, offset) = sys._getframe(1), _entering.pop()
    if all(later.f_code is not code for later, _ in _entering):
        _monitoring.set_local_events(_TOOL, code, 0)
    # A jump warns of each variable that has no value.
    for name in code.co_varnames:
        frame.f_locals[name] = old.f_locals.get(name)
    if _entering and (call := _plain_call(code, offset)):
        frame.f_lineno = call.line  # type: ignore[misc]


_monitoring.use_tool_id(_TOOL, "alongside threads")
_monitoring.register_callback(_TOOL, _monitoring.events.INSTRUCTION, _on_instruction)
_monitoring.register_callback(_TOOL, _monitoring.events.LINE, _on_line)
