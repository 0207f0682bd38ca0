"""What a Python guest exports, as the builder derives it and the sandbox serves it."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

# The exports by which a host saves and restores an instance, and the class's own hook.
SAVE, RESTORE, RESHARD = "alongside-save", "alongside-restore", "alongside-reshard"
RESHARD_HOOK = "__reshard__"

# The exports by which a controller reads a stream, reaches an attribute, and calls a function that
# it has sent.
NEXT, CLOSE_STREAM = "alongside-next", "alongside-stream-close"
ATTRIBUTE, RUN = "alongside-attribute", "alongside-run"

EXCEPTION_MARK = "\0alongside-exception:"
"""In an `err`, this separates the traceback from the exception as data."""

ERRNO_NAME = "__errno__"
"""Among an exception's fields: the name of its `errno`."""

MARSHAL_VERSION = 2

MAX_DEPTH = 100
"""How deep a result without a type may be nested."""


class Type(NamedTuple):
    """An annotation. A record or an enum has its class, its name in WIT and its members' names."""

    kind: str
    parts: tuple[Type, ...] = ()
    cls: Any = None
    name: str = ""
    members: tuple[str, ...] = ()

    def holds(self, *kinds: str) -> bool:
        return self.kind in kinds or any(part.holds(*kinds) for part in self.parts)

    def record(self, values: list[Any]) -> Any:
        """Copies a record as pickle would, so that `__post_init__` is not applied a second time."""
        if issubclass(self.cls, tuple):
            return tuple.__new__(self.cls, values)
        made = object.__new__(self.cls)
        for member, value in zip(self.members, values, strict=True):
            object.__setattr__(made, member, value)
        return made


class Parameter(NamedTuple):
    """One with a default is an `option` in WIT, whose `none` stands for the default."""

    name: str
    type: Type
    has_default: bool
    positional_only: bool


DATA = Type("tuple", (Type("bytes"), Type("list", (Type("tensor"),))), name="data")
"""A value that WIT has no type for: its encoding, and the tensors that it points to."""

PACKED: tuple[Parameter, ...] = (
    Parameter("alongside_arguments", Type("list", (DATA,)), False, False),
)
"""The parameters of a function whose own have no types in WIT."""


class Function(NamedTuple):
    name: str
    wit_name: str
    role: Literal["function", "constructor", "method", "static"]
    parameters: tuple[Parameter, ...]
    result: Type
    docs: str

    @property
    def types(self) -> list[Type]:
        """Those of its parameters, and of its result."""
        return [*(parameter.type for parameter in self.parameters), self.result]


class Export(NamedTuple):
    """A class, with its constructor first; or a function, which is its own first member."""

    definition: Any
    wit_name: str
    functions: tuple[Function, ...]
    docs: str

    @property
    def is_class(self) -> bool:
        return self.functions[0].role == "constructor"

    def path(self, function: Function) -> str:
        """What a host calls one of its functions."""
        return f"{self.wit_name}.{function.wit_name}" if self.is_class else function.wit_name

    @property
    def reshards(self) -> bool:
        return hasattr(self.definition, RESHARD_HOOK)
