"""Changes to the component that componentize-py has made, which only its binary can express.

A guest has two stacks: the host's, and one in linear memory. CPython's guard against deep recursion
sees only the second, so that has to fill first, and has to be able to grow.
"""

from __future__ import annotations

from typing import NamedTuple

from alongside._builder import constants, hot_functions
from alongside._packages import wasm
from alongside._packages.wasm import signed, unsigned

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

_I32, _IF, _END, _RETURN = b"\x7f", b"\x04\x40", b"\x0b", b"\x0f"
_CALL, _CALL_INDIRECT = b"\x10", b"\x11"
_LOCAL_GET, _LOCAL_SET, _LOCAL_TEE = b"\x20", b"\x21", b"\x22"
_GLOBAL_GET, _GLOBAL_SET = b"\x23", b"\x24"
_LOAD, _LESS_THAN, _ADD, _SUB = b"\x28\x02", b"\x48", b"\x6a", b"\x6b"
_MEMORY_INIT = b"\xfc\x08\x00\x00"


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
    hot_functions.inline(name, module, addresses)
    return constants.fold(module.encode(), addresses)


def _add_archive(runtime: wasm.Module, archive: bytes) -> bytes:
    """A passive segment takes none of an instance's memory, which copies out what it reads."""
    runtime.add_passive_data(archive)
    runtime.replace("alongside_copy_archive", _body(0, _arguments(3), _MEMORY_INIT))
    return runtime.encode()


def _guard_recursion(python: wasm.Module, hooks: StackHooks) -> None:
    pointer = unsigned(python.imported_global("__stack_pointer"))
    get_pointer, set_pointer = _GLOBAL_GET + pointer, _GLOBAL_SET + pointer

    for name in _FRAMELESS.split():
        call = _arguments(python.parameter_count(name)) + _CALL + unsigned(python.copy(name))
        push, pop = (get_pointer + _const(_FRAME_BYTES) + op + set_pointer for op in (_SUB, _ADD))
        python.replace(name, _body(0, push, call, pop))

    def hook(index: int, like: str) -> bytes:
        return _const(index) + _CALL_INDIRECT + unsigned(python.type_of(like)) + b"\0"

    call = _arguments(3) + _CALL + unsigned(python.copy(_LOOP))
    top, earlier = b"\3", b"\4"  # Locals, after the parameters.
    soft_limit = _arguments(1) + _LOAD + unsigned(_SOFT_LIMIT_OFFSET)
    steps = [
        get_pointer + soft_limit + _SUB + _const(_HEADROOM_BYTES) + _LESS_THAN + _IF,
        hook(hooks.enter, like="PyThreadState_Get") + _LOCAL_TEE + top + _IF,
        get_pointer + _LOCAL_SET + earlier + _LOCAL_GET + top + set_pointer,
        call,
        _LOCAL_GET + earlier + set_pointer + hook(hooks.leave, like="PyErr_Clear") + _RETURN,
        _END + _END + call,
    ]
    python.replace(_LOOP, _body(2, *steps))


def _body(i32_locals: int, *instructions: bytes) -> bytes:
    return b"".join([b"\1", unsigned(i32_locals), _I32, *instructions, _END])


def _arguments(count: int) -> bytes:
    return b"".join(_LOCAL_GET + unsigned(nth) for nth in range(count))


def _const(number: int) -> bytes:
    return b"\x41" + signed(number)
