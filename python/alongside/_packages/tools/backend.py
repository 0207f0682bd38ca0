"""Runs a package's own build for a guest: `backend.py SYSROOT FOLDER [CONSTRAINT...]`.

The sources are in `FOLDER/source`, and the wheel goes to `FOLDER/wheel`.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import tomllib  # type: ignore[import-not-found, unused-ignore]
from build import BuildBackendException, ProjectBuilder  # type: ignore[import-not-found]
from build.env import DefaultIsolatedEnv  # type: ignore[import-not-found]

_RUST_TARGET = "wasm32-wasip2"


def main(sysroot: Path, folder: Path, constraints: list[str]) -> None:
    source = folder / "source"
    # Ninja is the toolchain's.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with DefaultIsolatedEnv(path=str(folder / "tools")) as tools:
        # Only the backend is told of the guest. Its tools are installed for this machine.
        guest = _python_variables(sysroot)

        def run(
            command: Sequence[str],
            cwd: str | None = None,
            extra_environ: Mapping[str, str] | None = None,
        ) -> None:
            subprocess.run(
                command, cwd=cwd, env={**os.environ, **(extra_environ or {}), **guest}, check=True
            )

        builder = ProjectBuilder.from_isolated_env(tools, source, run)
        if any(source.rglob("Cargo.toml")) and _names_rust(builder.build_system_requires):
            _require_rust()
            guest |= _rust_variables(sysroot)
        settings = _settings(sysroot, folder, tools.python_executable)
        tools.install(builder.build_system_requires, constraints)
        try:
            tools.install(builder.get_requires_for_build("wheel", settings), constraints)
            builder.build("wheel", folder / "wheel", settings)
        except BuildBackendException:
            sys.exit(1)  # The backend has said why.


def _python_variables(sysroot: Path) -> dict[str, str]:
    return {
        "_PYTHON_HOST_PLATFORM": "wasi-wasm32",
        "_PYTHON_SYSCONFIGDATA_PATH": str(sysroot),
        "_PYTHON_SYSCONFIGDATA_NAME": "_sysconfigdata__wasi_wasm32-wasi",
    }


def _settings(sysroot: Path, folder: Path, python: str) -> dict[str, str | list[str]]:
    project = folder / "source/pyproject.toml"
    declared = tomllib.loads(project.read_text("utf-8")) if project.exists() else {}
    backend = declared.get("build-system", {}).get("build-backend")
    if backend == "mesonpy":
        cross = folder / "python.cross"
        cross.write_text(f"[binaries]\npython = {python!r}\n")
        files = [sysroot / "meson.cross", cross]
        return {
            "setup-args": [f"--cross-file={file}" for file in files],
            "build-dir": str(folder / "meson"),  # Meson's own log is there after a failure.
        }
    if backend == "maturin":
        return {"build-args": f"--target {_RUST_TARGET} --interpreter python3.14"}
    return {}


def _names_rust(requirements: set[str]) -> bool:
    return any("maturin" in name or "rust" in name for name in map(str.lower, requirements))


def _require_rust() -> None:
    if not shutil.which("cargo"):
        sys.exit(f"error: it is written in Rust; install Rust and its {_RUST_TARGET} target")
    command = ["rustc", "--print", "target-libdir", "--target", _RUST_TARGET]
    if not any(Path(subprocess.check_output(command, text=True).strip()).glob("libstd*")):
        sys.exit(f"error: it is written in Rust; run `rustup target add {_RUST_TARGET}`")


def _rust_variables(sysroot: Path) -> dict[str, str]:
    libraries = [sysroot / "lib" / name for name in ("runtime.o", "libpython3.14.so", "libc.so")]
    link = ["-shared", "--experimental-pic", "--no-export-dynamic", "--strip-debug", *libraries]
    flags = [f"-Clinker={sysroot}/bin/wasm-ld", "-Clink-self-contained=n", f"-L{sysroot}/lib"]
    flags += ["-Crelocation-model=pic", *(f"-Clink-arg={argument}" for argument in link)]
    return {
        "CARGO_BUILD_TARGET": _RUST_TARGET,
        "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(flags),
        "PYO3_CONFIG_FILE": str(sysroot / "pyo3.txt"),
        f"CC_{_RUST_TARGET}": str(sysroot / "bin/cc"),
        f"CXX_{_RUST_TARGET}": str(sysroot / "bin/c++"),
        f"AR_{_RUST_TARGET}": str(sysroot / "bin/ar"),
    }


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
