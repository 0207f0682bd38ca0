"""Gives the answers of a 64-bit CPython where a 32-bit one would give others."""

from __future__ import annotations

import functools
import math
import sys
from typing import Any

from alongside._inside.stdlib.replacing import builtins_of, replaces

# The largest length or index that C code takes. `sys.maxsize` is larger.
_REAL_MAXSIZE = 2**31 - 1
_MAXSIZE = 2**63 - 1
_HASH_MODULUS = 2**61 - 1
_WIDER_CODES = str.maketrans("lLnN", "qQqQ")


class _RealSys:
    maxsize = _REAL_MAXSIZE

    def __getattr__(self, name: str) -> Any:
        return getattr(sys, name)


def keep_real_maxsize(module: Any) -> None:
    """For a module that gives `sys.maxsize` to C, or learns the size of a word from it."""
    module.sys = _RealSys()


def patch_print_options(module: Any) -> None:
    """NumPy's C code reads this option, where `sys.maxsize` means the newest style."""
    for options in (module.default_format_options_dict, module.format_options.get()):
        options["legacy"] = min(options["legacy"], _REAL_MAXSIZE)


def patch_itertools(module: Any) -> None:
    class islice(module.islice):  # type: ignore[misc]
        __doc__, __slots__ = module.islice.__doc__, ()

        def __new__(cls, iterable: Any, /, *bounds: Any) -> Any:
            if _MAXSIZE in bounds:
                stop = len(bounds) > 1
                if bounds[stop] == _MAXSIZE:
                    bounds = (*bounds[:stop], None, *bounds[stop + 1 :])
            return super().__new__(cls, iterable, *bounds)

    islice.__module__, islice.__qualname__ = "itertools", "islice"
    module.islice = islice


def patch_csv(module: Any) -> None:
    set_limit = module.field_size_limit
    limit = set_limit()

    def field_size_limit(new_limit: int | None = None) -> int:
        nonlocal limit
        old: int = limit
        if new_limit is not None:
            set_limit(min(new_limit, _REAL_MAXSIZE))
            limit = new_limit
        return old

    builtins_of(module, field_size_limit=field_size_limit)


def patch_struct(module: Any) -> None:
    """A native `long` and `size_t` have eight bytes."""
    narrow = module.Struct

    def widen(layout: Any) -> Any:
        text = layout.decode("latin-1") if isinstance(layout, bytes) else layout
        is_native = isinstance(text, str) and not text.startswith(("=", "<", ">", "!"))
        return text.translate(_WIDER_CODES) if is_native else layout

    class Struct(narrow):  # type: ignore[misc, valid-type]
        __doc__, __slots__ = narrow.__doc__, ("_format",)

        def __init__(self, format: str | bytes) -> None:
            super().__init__(widen(format))
            self._format = format if isinstance(format, str) else format.decode()

        format = property(lambda self: self._format)

        def __repr__(self) -> str:
            return f"{type(self).__name__}({self._format!r})"

    compiled = functools.lru_cache(maxsize=128, typed=True)(lambda layout: narrow(widen(layout)))
    Struct.__module__, Struct.__qualname__ = "struct", "Struct"
    module.Struct = Struct
    builtins_of(
        module,
        calcsize=lambda layout, /: compiled(layout).size,
        pack=lambda layout, /, *values: compiled(layout).pack(*values),
        pack_into=lambda layout, /, *rest: compiled(layout).pack_into(*rest),
        unpack=lambda layout, buffer, /: compiled(layout).unpack(buffer),
        iter_unpack=lambda layout, buffer, /: compiled(layout).iter_unpack(buffer),
        unpack_from=lambda layout, /, buffer, offset=0: compiled(layout).unpack_from(
            buffer, offset
        ),
    )


def patch_ctypes(module: Any) -> None:
    module.c_size_t, module.c_ssize_t = module.c_ulong, module.c_long
    # NumPy makes a dtype from this letter, and its own `l` may have four bytes.
    module.c_long._type_, module.c_ulong._type_ = "q", "Q"


def patch_random(module: Any) -> None:
    """The same draws from a range too long for `len`, and from a seed that is a float."""
    cls = module.Random
    short_choice, short_choices, short_sample = cls.choice, cls.choices, cls.sample
    plain_seed = cls.seed

    @replaces(cls)
    def seed(self: Any, a: Any = None, version: int = 2) -> None:
        if isinstance(a, float) and math.isfinite(a):
            a = _hash_of_float(a) % 2**64
        plain_seed(self, a, version)

    @replaces(cls)
    def choice(self: Any, seq: Any) -> Any:
        if type(seq) is range and (length := _length_if_long(seq)):
            return seq[self._randbelow(length)]
        return short_choice(self, seq)

    @replaces(cls)
    def choices(
        self: Any, population: Any, weights: Any = None, *, cum_weights: Any = None, k: int = 1
    ) -> Any:
        if weights is None and cum_weights is None and (length := _length_if_long(population)):
            return [population[math.floor(self.random() * length)] for _ in range(k)]
        return short_choices(self, population, weights, cum_weights=cum_weights, k=k)

    @replaces(cls)
    def sample(self: Any, population: Any, k: int, *, counts: Any = None) -> Any:
        if counts is None and (length := _length_if_long(population)):
            if not 0 <= k <= length:
                raise ValueError("Sample larger than population or is negative")
            drawn: dict[int, None] = {}
            while len(drawn) < k:
                drawn[self._randbelow(length)] = None
            return [population[index] for index in drawn]
        return short_sample(self, population, k, counts=counts)

    for name in ("seed", "choice", "choices", "sample"):
        setattr(module, name, getattr(module._inst, name))


def _length_if_long(items: Any) -> int:
    if type(items) is not range or not items:
        return 0
    length: int = (items[-1] - items[0]) // items.step + 1
    return length if _REAL_MAXSIZE < length <= _MAXSIZE else 0


def _hash_of_float(number: float) -> int:
    """By the rule in "Hashing of numeric types", in the library's documentation."""
    numerator, denominator = number.as_integer_ratio()
    size = abs(numerator) * pow(denominator, -1, _HASH_MODULUS) % _HASH_MODULUS
    signed = size if numerator >= 0 else -size
    return -2 if signed == -1 else signed
