"""Copies small functions of a core module into their callers.

Each call in a guest checks the stack and the deadline, and one through a pointer also checks the
table and the type. That is more work than many of CPython's functions do. Cranelift's own inliner
keeps the check of the deadline, and cannot see through pointers.
"""

from __future__ import annotations

import collections
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from alongside._packages.wasm import Module, Reader, signed, unsigned

# In instructions: the largest function that is copied, and the most that it adds to one caller.
_LARGEST, _MOST_GROWTH = 700, 4000
# A caller of at most this many is only a wrapper, and takes in a larger function too.
_WRAPPER = 20

_BLOCK, _LOOP, _IF, _ELSE, _END, _BR, _BR_TABLE, _RETURN = 2, 3, 4, 5, 0x0B, 0x0C, 0x0E, 0x0F
_CALL, _CALL_INDIRECT, _LOCAL_GET, _LOCAL_SET, _LOCAL_TEE = 0x10, 0x11, 0x20, 0x21, 0x22
_I32, _I32_CONST, _I32_EQ, _NO_RESULT = 0x7F, 0x41, 0x46, b"\x40"
_ZEROS = {_I32: b"\x41\0", 0x7E: b"\x42\0", 0x7D: b"\x43" + bytes(4), 0x7C: b"\x44" + bytes(8)}

# WebAssembly 2.0 without vectors, references and changes to tables. `N` is a number in LEB128.
_INSTRUCTION = re.compile(
    rb"""
      [\x00\x01\x05\x0b\x0f\x1a\x1b\x45-\xc4] | \xfc[\x00-\x07]
    | (?: [\x02-\x04\x0c-\x0e\x10\x20-\x24\x3f-\x42] | \xfc[\x09\x0b] ) N
    | (?: [\x11\x28-\x3e] | \xfc[\x08\x0a] ) N N
    | \x43.{4} | \x44.{8}
    """.replace(b"N", rb"[\x80-\xff]*[\x00-\x7f]"),
    re.VERBOSE | re.DOTALL,
)


class _Function(NamedTuple):
    locals: bytearray
    """The type of each, from the first parameter on."""
    code: list[bytes]
    """Its instructions, with the last `end`."""

    def add_locals(self, types: Iterable[int]) -> range:
        first = len(self.locals)
        self.locals.extend(types)
        return range(first, len(self.locals))


def inline(module: Module, chosen: Iterable[int], guesses: Mapping[int, Mapping[int, int]]) -> None:
    """Copies the `chosen` functions into one another, where they are small enough.

    `guesses` has, for some of them, the functions that their indirect calls are likely to reach, by
    their indices in the table. Each such call first compares its target with these.
    """
    pending, done = dict.fromkeys(chosen), dict[int, _Function]()

    def expand(index: int) -> None:
        # It is neither pending nor done meanwhile, so a recursive call stays a call.
        del pending[index]
        function = _with_guesses(module, _decode(module, index), guesses.get(index, {}))
        calls = collections.Counter(_number(each) for each in function.code if each[0] == _CALL)
        largest = _LARGEST if len(function.code) > _WRAPPER else _MOST_GROWTH
        copied = {}
        for callee, count in calls.items():
            if callee in pending:
                expand(callee)
            if callee in done and len(done[callee].code) <= min(largest, _MOST_GROWTH // count):
                copied[callee] = done[callee]
        code = []
        for each in function.code:
            if each[0] == _CALL and (callee := _number(each)) in copied:
                code += _copy(copied[callee], module.types[module.type_at(callee)], function)
            else:
                code.append(each)
        done[index] = function._replace(code=code)

    while pending:
        expand(next(iter(pending)))
    for index, function in done.items():
        parameters, _ = module.types[module.type_at(index)]
        own = function.locals[len(parameters) :]
        declared = unsigned(len(own)) + b"".join(bytes([1, kind]) for kind in own)
        module.set_body(index, declared + b"".join(function.code))


def _copy(callee: _Function, signature: tuple[bytes, bytes], caller: _Function) -> list[bytes]:
    """What stands for a call: a block that takes its arguments from the stack."""
    parameters, results = signature
    slots = caller.add_locals(callee.locals)
    code = [_make(_LOCAL_SET, slot) for slot in reversed(slots[: len(parameters)])]
    for slot in slots[len(parameters) :]:  # The call may be in a loop.
        code += [_ZEROS[caller.locals[slot]], _make(_LOCAL_SET, slot)]
    code.append(bytes([_BLOCK]) + (results or _NO_RESULT))
    depth = 0
    for each in callee.code:
        operator = each[0]
        depth += (operator in (_BLOCK, _LOOP, _IF)) - (operator == _END)
        if operator in (_LOCAL_GET, _LOCAL_SET, _LOCAL_TEE):
            code.append(_make(operator, slots[_number(each)]))
        else:
            code.append(_make(_BR, depth) if operator == _RETURN else each)
    return code


def _with_guesses(module: Module, function: _Function, guesses: Mapping[int, int]) -> _Function:
    code = []
    for each in function.code:
        kind = _number(each) if each[0] == _CALL_INDIRECT else None
        likely = {at: callee for at, callee in guesses.items() if module.type_at(callee) == kind}
        if kind is None or not likely:
            code.append(each)
            continue
        parameters, results = module.types[kind]
        slots = function.add_locals([*parameters, _I32])
        *arguments, target = (_make(_LOCAL_GET, slot) for slot in slots)
        code += [_make(_LOCAL_SET, slot) for slot in reversed(slots)]
        for at, callee in likely.items():
            code += [target, bytes([_I32_CONST]) + signed(at), bytes([_I32_EQ])]
            code += [bytes([_IF]) + (results or _NO_RESULT), *arguments, _make(_CALL, callee)]
            code.append(bytes([_ELSE]))
        code += [*arguments, target, each, *[bytes([_END])] * len(likely)]
    return function._replace(code=code)


def _decode(module: Module, index: int) -> _Function:
    reader = Reader(memoryview(module.body(index)))
    parameters, _ = module.types[module.type_at(index)]
    groups = reader.vector(lambda group: group.number() * bytes([group.byte()]))
    body, start, code = bytes(reader.rest), 0, []
    while start < len(body):
        if not (found := _INSTRUCTION.match(body, start)):
            raise ValueError(f"function {index} has the unknown instruction {body[start]:#x}")
        end = found.end()
        if body[start] == _BR_TABLE:  # That was its count of labels, less the default.
            labels = Reader(memoryview(body)[end:])
            for _ in range(_number(found[0]) + 1):
                labels.number()
            end = len(body) - len(labels.rest)
        code.append(body[start:end])
        start = end
    return _Function(bytearray(b"".join([parameters, *groups])), code)


def _make(operator: int, number: int) -> bytes:
    return bytes([operator]) + unsigned(number)


def _number(instruction: bytes) -> int:
    """Its first immediate."""
    return Reader(memoryview(instruction)[1:]).number()
