"""A guest gets its own object for each public name of the standard library, however it is sent."""

import contextlib
import dataclasses
import enum
import errno
import functools
import hashlib
import importlib
import inspect
import keyword
import os
import pathlib
import pickle
import re
import runpy
import sys
import types
import warnings
from calendar import mdays
from errno import ENOENT
from hashlib import sha256
from hmac import compare_digest
from os import fork, getuid
from pathlib import Path
from struct import calcsize as size_of

import pytest

from alongside._builder.derive import derive
from alongside._builder.guest import Guest
from alongside._guests import arguments
from alongside._guests.code import Code

# Importing these opens a window or prints, or else a sandbox leaves them out.
LEFT_OUT = "antigravity distutils ensurepip idlelib lib2to3 this tkinter turtle turtledemo venv"
SUBMODULES = """
    collections.abc concurrent.futures email.message http.client importlib.abc importlib.machinery
    importlib.metadata importlib.resources importlib.util logging.handlers multiprocessing.pool
    os.path unittest.mock urllib.error urllib.parse urllib.request xml.etree.ElementTree
"""
CODE = (type, types.FunctionType, types.BuiltinFunctionType)
ONLY_AS_GLOBALS = [
    *(("keyword", "iskeyword"), ("keyword", "issoftkeyword")),  # They are copied with their sets.
    ("ntpath", "realpath"),  # Only its name tells it from `abspath`.
    *[("ssl", "Purpose")] * (sys.version_info < (3, 11)),  # It does not know its module.
]

HOME = Path("/home")
EPERM = 1


def public_names():
    modules = {name for name in sys.stdlib_module_names if name[0] != "_"} - {*LEFT_OUT.split()}
    found = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in [*sorted(modules - {"posix"}), *SUBMODULES.split()]:
            with contextlib.suppress(ImportError):
                members = vars(importlib.import_module(name))
                listed = members.get("__all__", members)
                found += [
                    (name, key, members[key])
                    for key in listed
                    if key[0] != "_" and key in members and not keyword.iskeyword(key)
                ]
    return [each for each in found if not is_foreign(each[2])]


def is_foreign(value):
    """Whether another package has put it in the library, as pytest, Ray and Cython do."""
    module, name = (getattr(value, each, None) for each in ("__module__", "__qualname__"))
    package = module.partition(".")[0] if isinstance(module, str) else "builtins"
    return package not in sys.stdlib_module_names or str(name).startswith("cy_wrap.")


def compare(sent):
    """The names that arrive as something else, each class's own name, and all that exist."""
    different, classes, present = [], [], []
    for nth, (module, name, pickled) in enumerate(sent):
        try:
            own = getattr(importlib.import_module(module), name)
        except Exception:
            continue
        present.append((module, name))
        if isinstance(own, type):
            classes.append((nth, own.__module__, own.__qualname__))
        try:
            if pickled is not None and pickle.loads(pickled) != own:
                different.append(f"{module}.{name}")
        except Exception as error:
            different.append(f"{module}.{name}: {error}")
    return different, classes, present


def not_own(names, values):
    from importlib import import_module

    return [
        f"{module}.{name}"
        for (module, name), value in zip(names, values, strict=True)
        if value is not getattr(import_module(module), name)
    ]


def nothing() -> None:
    pass


def test_every_public_name_crosses_as_the_guests_own(cluster, tmp_path):
    code, names, sent = Code(Guest([derive(nothing)], None)), public_names(), []
    for module, name, value in names:
        pickled = None
        if isinstance(value, CODE) and (module, name) not in ONLY_AS_GLOBALS:
            with contextlib.suppress(
                pickle.PicklingError, TypeError
            ):  # As for `types.FunctionType`.
                pickled = arguments.pack(value, code, cluster._context)[0][0]
        sent.append((module, name, pickled))
    different, classes, present = cluster.load(compare).on(cluster.devices[0])(sent)
    unknown = [
        (*names[nth][:2], module, qualname)
        for nth, module, qualname in classes
        if isinstance(cls := names[nth][2], type)
        and (issubclass(cls, Exception | enum.Enum) or hasattr(cls, "_fields"))
        and code.known_class(module, qualname) is not cls
        and module != "builtins"  # In a guest, `shutil.ExecError` is only `RuntimeError`.
    ]
    assert sum(pickled is not None for _, _, pickled in sent) > 2000
    assert different == []
    assert unknown == []

    tables = {(module, name) for module, name, value in names if type(value) in (dict, list, set)}
    copied = {each for each in tables if each[0] not in ("errno", "sys")} | {("sys", "argv")}
    present = [each for each in present if each not in copied]
    lines = [f"from {module} import {name} as n{nth}" for nth, (module, name) in enumerate(present)]
    values = ", ".join(f"n{nth}" for nth in range(len(present)))
    lines += ["def guest(present):", f"    return not_own(present, [{values}])"]
    (tmp_path / "script.py").write_text("\n".join([*lines, inspect.getsource(not_own)]))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        guest = runpy.run_path(str(tmp_path / "script.py"))["guest"]
    assert cluster.load(guest).on(cluster.devices[0])(present) == []


@dataclasses.dataclass
class Settings:
    folder: Path = HOME
    digest = sha256


class Folder(pathlib.PurePosixPath):
    pass


def uses_each(path, given, digest=sha256):
    return [
        str(HOME / Folder("a") / Path("b") / path.name / Settings().folder.name),
        {each(b"a").hexdigest() for each in (sha256, digest, Settings.digest, *given)},
        compare_digest("a", "a"),
        (getuid(), size_of("l"), EPERM),
        errno.ENOENT == ENOENT,
    ]


def test_globals_defaults_bases_attributes_and_arguments(cluster):
    given = [sha256, functools.partial(sha256), lambda data: sha256(data)]
    assert cluster.load(uses_each).on(cluster.devices[0])(Path("/c"), given) == [
        "/home/a/b/c/home",
        {hashlib.sha256(b"a").hexdigest()},
        True,
        (0, 8, 1),
        True,
    ]


def month_lengths():
    return list(mdays)


def test_a_table_that_the_script_has_changed_is_copied(cluster):
    mdays.append(99)
    try:
        assert cluster.load(month_lengths).on(cluster.devices[0])() == mdays
    finally:
        mdays.pop()


def call(function, *arguments):
    return function(*arguments)


def test_functions_as_arguments(cluster):
    guest = cluster.load(call).on(cluster.devices[0])
    assert guest(lambda: (errno.ENOENT == ENOENT, getuid())) == (True, 0)
    assert guest(Path.is_dir, Path("/no such folder")) is False
    with pytest.raises(re.error):
        guest(re.compile, "(")


def forks(how):
    return how and (fork() if how == "imported" else os.fork())


def test_a_missing_function_fails_only_where_it_is_used(cluster):
    guest = cluster.load(forks).on(cluster.devices[0])
    assert guest("") == ""
    for how in ("imported", "in full"):
        with pytest.raises(AttributeError, match="'fork': a sandbox has no other processes"):
            guest(how)


def test_a_module_of_the_users_keeps_the_constants_that_it_imports(cluster, tmp_path, monkeypatch):
    (tmp_path / "error_numbers.py").write_text("from errno import *\n")
    (tmp_path / "script.py").write_text(
        "import errno, error_numbers\n"
        "from sys import (  # (both)\n    argv,\n    platform as system,\n)\n"
        "def guest():\n    return error_numbers.ENOENT == errno.ENOENT, system, argv[1:]\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "argv", ["script.py", "--fast"])
    guest = runpy.run_path(str(tmp_path / "script.py"))["guest"]
    assert cluster.load(guest).on(cluster.devices[0])() == (True, "wasi", ["--fast"])


def test_a_warning_of_the_builder_points_at_the_users_line(tmp_path, monkeypatch):
    (tmp_path / "large_table.py").write_text("ROWS = [0] * 100\n")
    (tmp_path / "script.py").write_text(
        "import large_table\ndef guest() -> int:\n    return len(large_table.ROWS)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("alongside._builder.capture._MAX_MODULE_VALUE_BYTES", 10)
    guest = runpy.run_path(str(tmp_path / "script.py"))["guest"]
    with pytest.warns(UserWarning, match="too large to copy") as caught:
        Guest([derive(guest)], None)
    assert {each.filename for each in caught} == {__file__}
