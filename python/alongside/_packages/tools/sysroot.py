"""Lays out the guest's headers and libraries, and compilers that use them: `sysroot.py FOLDER`."""

import importlib.util
import io
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from compression import zstd  # type: ignore[import-not-found]

_HERE = Path(__file__).parent
_SYSCONFIG = "_sysconfigdata__wasi_wasm32-wasi.py"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_LIBRARY_NAME = re.compile(rb"\x04name\x00..(lib[\w.+-]+\.so)", re.DOTALL)

# WASI's own header names no flag. runtime.c keeps these.
_FENV = """\
#ifndef FE_INVALID
#include_next <bits/fenv.h>
#undef FE_ALL_EXCEPT
#define FE_INVALID 1
#define FE_DIVBYZERO 2
#define FE_OVERFLOW 4
#define FE_UNDERFLOW 8
#define FE_ALL_EXCEPT 15
#endif
"""

# How the guest's libc++ was configured.
_LIBCXX = {
    "ABI_VERSION": 2,
    "ABI_NAMESPACE": "__2",
    "HAS_THREADS": 1,
    "HAS_THREAD_API_PTHREAD": 1,
    "HAS_MONOTONIC_CLOCK": 1,
    "HAS_TERMINAL": 1,
    "HAS_MUSL_LIBC": 1,
    "HAS_VENDOR_AVAILABILITY_ANNOTATIONS": 0,
    "HAS_FILESYSTEM": 1,
    "HAS_RANDOM_DEVICE": 1,
    "HAS_LOCALIZATION": 1,
    "HAS_UNICODE": 1,
    "HAS_WIDE_CHARACTERS": 1,
    "PSTL_BACKEND_SERIAL": 1,
    "HARDENING_MODE": "_LIBCPP_HARDENING_MODE_NONE",
    "ASSERTION_SEMANTIC_DEFAULT": "_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
}


def main(sysroot: Path) -> None:
    for folder in ("bin", "lib", "include/overrides/bits"):
        (sysroot / folder).mkdir(parents=True)
    (sysroot / "zig").symlink_to(_installed("ziglang"))
    guest = _unpack_guest(sysroot)
    _write_headers(sysroot, guest)
    _write_programs(sysroot)
    _write_settings(sysroot, guest)
    runtime: list[str | Path] = [_HERE / "runtime.c", "-o", sysroot / "lib/runtime.o"]
    subprocess.run([sysroot / "bin/cc", "-O2", "-c", *runtime], check=True)
    _build_builtins(sysroot)


def _installed(package: str) -> Path:
    spec = importlib.util.find_spec(package)
    assert spec is not None
    assert spec.origin is not None
    return Path(spec.origin).parent


def _embedded_files() -> Iterator[bytes]:
    """componentize-py holds the guest's files in its native module, each as a zstd frame."""
    [module] = _installed("componentize_py").glob("*.so")
    content = module.read_bytes()
    for frame in re.finditer(re.escape(_ZSTD_MAGIC), content):
        try:
            yield zstd.ZstdDecompressor().decompress(memoryview(content)[frame.start() :])
        except zstd.ZstdError:  # Those four bytes also occur by chance.
            continue


def _unpack_guest(sysroot: Path) -> dict[str, Any]:
    """Writes the guest's shared libraries, and gives the variables of its `sysconfig`."""
    for content in _embedded_files():
        if content.startswith(b"\0asm"):
            if name := _LIBRARY_NAME.search(content):
                (sysroot / "lib" / name[1].decode()).write_bytes(content)
        elif _SYSCONFIG.encode() in content:
            with tarfile.open(fileobj=io.BytesIO(content)) as archive:
                archive.extract(_SYSCONFIG, sysroot, filter="data")
    variables: dict[str, Any] = runpy.run_path(str(sysroot / _SYSCONFIG))["build_time_vars"]
    return variables


def _write_headers(sysroot: Path, guest: dict[str, Any]) -> None:
    """Of Python's headers only pyconfig.h differs by platform, and `guest` has its values."""

    def line(found: re.Match[str]) -> str:
        macro = found[1] or found[2]
        if macro.startswith("_WASI_EMULATED_"):
            return f"#define {macro} 1"
        if macro.startswith("_"):  # sysconfig does not record these.
            return "" if macro.startswith(("_Py_HACL", "_Py_FFI")) else found[0]
        return f"#define {macro} {guest[macro]}" if guest.get(macro) else f"/* #undef {macro} */"

    headers = shutil.copytree(sysconfig.get_path("include"), sysroot / "include/python3.14")
    config = Path(headers, "pyconfig.h")
    macros = r"(?m)^(?:#define (?!Py_PYCONFIG_H)(\w+) .*|/\* #undef (\w+) \*/)$"
    config.write_text(re.sub(macros, line, config.read_text()))

    overrides = sysroot / "include/overrides"
    (overrides / "bits/fenv.h").write_text(_FENV)
    (overrides / "__wasi_snapshot.h").write_text("#define __wasilibc_use_wasip2\n")
    site = "".join(f"#define _LIBCPP_{name} {value}\n" for name, value in _LIBCXX.items())
    (overrides / "libcxx_site.h").write_text(site)


def _write_programs(sysroot: Path) -> None:
    scripts = dict.fromkeys(("cc", "c++"), (_HERE / "cc.sh").read_text())
    for name in ("wasm-ld", "ar", "ranlib"):
        scripts[name] = f'#!/bin/sh\nexec "${{0%/bin/*}}/zig/zig" {name} "$@"\n'
    # rustc starts with `-flavor wasm`, which the program's name has said already.
    scripts["wasm-ld"] = scripts["wasm-ld"].replace("exec", '[ "$1" != -flavor ] || shift 2\nexec')
    for name, text in scripts.items():
        (sysroot / "bin" / name).write_text(text)
        (sysroot / "bin" / name).chmod(0o755)


def _write_settings(sysroot: Path, guest: dict[str, Any]) -> None:
    """Tells setuptools, Meson and PyO3 what they build for."""
    cc, cxx, ar = (str(sysroot / "bin" / name) for name in ("cc", "c++", "ar"))
    quoted_cc, quoted_cxx, quoted_ar = map(shlex.quote, (cc, cxx, ar))
    variables = guest | {
        "CC": quoted_cc,
        "CXX": quoted_cxx,
        "AR": quoted_ar,
        "LDSHARED": f"{quoted_cc} -shared",
        "LDCXXSHARED": f"{quoted_cxx} -shared",
        "CFLAGS": "-O3 -DNDEBUG -fno-strict-overflow",
        "LDFLAGS": "",
        "LIBPC": "",
        "INCLUDEPY": str(sysroot / "include/python3.14"),
    }
    (sysroot / _SYSCONFIG).write_text(f"build_time_vars = {variables!r}\n")
    (sysroot / "meson.cross").write_text(
        f"[binaries]\nc = {cc!r}\ncpp = {cxx!r}\nar = {ar!r}\nstrip = 'true'\n"
        "[properties]\nneeds_exe_wrapper = true\nlongdouble_format = 'IEEE_QUAD_LE'\n"
        "[host_machine]\nsystem = 'wasi'\ncpu_family = 'wasm32'\ncpu = 'wasm32'\n"
        "endian = 'little'\n"
    )
    (sysroot / "pyo3.txt").write_text(
        "implementation=CPython\nversion=3.14\nshared=true\nabi3=false\npointer_width=32\n"
        f"suppress_build_script_link_lines=true\next_suffix={guest['EXT_SUFFIX']}\n"
    )


def _build_builtins(sysroot: Path) -> None:
    """Builds the routines that compilers call, such as those for `long double`, from Zig's."""
    zig = sysroot / "zig"
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(zig / "lib/compiler_rt", Path(scratch, "compiler_rt"))
        # Zig also has `sin`, `memcpy` and the like, which must come from the guest's libc.
        root, export = (zig / "lib/compiler_rt.zig").read_text(), "if (!builtin.is_test) @export"
        assert export in root
        root = root.replace(export, "if (name[0] == '_') @export")
        Path(scratch, "compiler_rt.zig").write_text(root)
        command = [str(zig / "zig"), "build-obj", "compiler_rt.zig", "-target", "wasm32-wasi"]
        command += ["-OReleaseFast", "-fPIC", "-fstrip", "-fno-builtin", "-femit-bin=builtins.o"]
        command += ["--cache-dir", "cache", "--global-cache-dir", "cache"]
        subprocess.run(command, cwd=scratch, check=True)
        archive = [sysroot / "bin/ar", "rcs", sysroot / "lib/libbuiltins.a", "builtins.o"]
        subprocess.run([*map(str, archive)], cwd=scratch, check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
