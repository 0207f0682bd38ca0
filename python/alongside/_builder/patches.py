"""Changes to the component that componentize-py has made, which only its binary can express.

A guest has two stacks: the host's, and one in linear memory. CPython's guard against deep recursion
sees only the second, so that has to fill first, and has to be able to grow.
"""

from __future__ import annotations

from typing import NamedTuple

from alongside._builder import constants, hot_functions, libc_files
from alongside._builder import instructions as op
from alongside._builder.instructions import arguments, body, call, const, get, set_, tee
from alongside._packages import wasm
from alongside._packages.wasm import unsigned

INTERPRETER_SECTION = "alongside:cpython-3.14"
"""Tells a host that this is an interpreter, and holds the address of its thread's state."""

# These recurse, and check CPython's guard, but keep nothing in linear memory by themselves.
_FRAMELESS = """
    _Py_Dealloc _PyObject_Call _PyObject_MakeTpCall ast2obj_expr astfold_expr
    collect_exception_group_leaf_ids object_issubclass object_recursive_isinstance print_chained
    save_list scan_once_unicode
"""
_FRAME_BYTES = 64

_LOOP = "_PyEval_EvalFrameDefault"
_SOFT_LIMIT_OFFSET = 712
# The interpreter's loop starts with at least this much stack, for the C code that it calls.
_HEADROOM_BYTES = 256 << 10


class StackHooks(NamedTuple):
    """What python/sandbox/runtime/src/stack.rs reported as the image was built."""

    thread_state: int
    enter: int
    leave: int


def finish(component: bytes, archive: bytes, hooks: StackHooks) -> bytes:
    parts: list[tuple[int, bytes | memoryview]] = []
    addresses = iter(constants.of_modules(component))
    for kind, content in wasm.sections(component):
        is_module = kind == wasm.CORE_MODULE
        parts.append(
            (kind, _patch(content, next(addresses), archive, hooks) if is_module else content)
        )
    address = hooks.thread_state.to_bytes(4, "little")
    return wasm.assemble(component, parts) + wasm.custom_section(INTERPRETER_SECTION, address)


def _patch(
    binary: memoryview, addresses: constants.Addresses, archive: bytes, hooks: StackHooks
) -> bytes | memoryview:
    name = wasm.module_name(binary)
    if name == "alongside_runtime.wasm":
        return constants.fold(_add_archive(wasm.Module(binary), archive), addresses)
    if name not in hot_functions.NAMES:
        return constants.fold(binary, addresses)
    module = wasm.Module(binary)
    if name == "libpython3.14.so":
        _guard_recursion(module, hooks)
    else:
        libc_files.mend(module)
    hot_functions.inline(name, module, addresses)
    return constants.fold(module.encode(), addresses)


def _add_archive(runtime: wasm.Module, archive: bytes) -> bytes:
    """A passive segment takes none of an instance's memory, which copies out what it reads."""
    runtime.add_passive_data(archive)
    runtime.replace("alongside_copy_archive", body(b"", arguments(3), op.MEMORY_INIT))
    return runtime.encode()


def _guard_recursion(python: wasm.Module, hooks: StackHooks) -> None:
    pointer = unsigned(python.imported_global("__stack_pointer"))
    get_pointer, set_pointer = op.GLOBAL_GET + pointer, op.GLOBAL_SET + pointer
    push, pop = (get_pointer + const(_FRAME_BYTES) + by + set_pointer for by in (op.SUB, op.ADD))

    for name in _FRAMELESS.split():
        original = arguments(python.parameter_count(name)) + call(python.copy(name))
        python.replace(name, body(b"", push, original, pop))

    def hook(index: int, like: str) -> bytes:
        return const(index) + op.CALL_INDIRECT + unsigned(python.type_of(like)) + b"\0"

    original = arguments(3) + call(python.copy(_LOOP))
    top, earlier = 3, 4
    soft_limit = arguments(1) + op.LOAD + unsigned(_SOFT_LIMIT_OFFSET)
    steps = [
        get_pointer + soft_limit + op.SUB + const(_HEADROOM_BYTES) + op.LESS + op.IF,
        hook(hooks.enter, like="PyThreadState_Get") + tee(top) + op.IF,
        get_pointer + set_(earlier) + get(top) + set_pointer,
        original,
        get(earlier) + set_pointer + hook(hooks.leave, like="PyErr_Clear") + op.RETURN,
        op.END + op.END + original,
    ]
    python.replace(_LOOP, body(2 * op.I32, *steps))
