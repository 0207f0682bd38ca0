"""`alongside packages` builds, checks, lists and removes native packages for guests."""

import os
import subprocess
import sys
import tarfile
import textwrap
import zipfile
from pathlib import Path

import pytest

from alongside._builder import selection
from alongside._builder.cache import Cache
from alongside._builder.locations import Locator
from alongside._packages import changes, toolchain
from alongside._packages.__main__ import _parse

SUFFIX = ".cpython-314-wasm32-wasi.so"

# A static object's constructor must have run, and libc++ must be there.
SAMPLE = r"""
#include <Python.h>
#include <map>
#include <string>

static std::map<std::string, long long> table = {{"large", 1LL << 40}};

static PyObject *find(PyObject *, PyObject *key) {
    const char *text = PyUnicode_AsUTF8(key);
    if (!text) return nullptr;
    auto found = table.find(text);
    if (found == table.end()) return PyErr_Format(PyExc_KeyError, "no %s", text);
    return PyLong_FromLongLong(found->second);
}

static PyMethodDef methods[] = {{"find", find, METH_O}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "sample", nullptr, 0, methods};
PyMODINIT_FUNC PyInit_sample() { return PyModuleDef_Init(&module); }
"""

# It needs nothing from an index, and asks `sysconfig` for the compiler as real ones do.
BACKEND = """
import shlex, subprocess, sysconfig, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    settings = sysconfig.get_config_vars()
    module = "sample" + settings["EXT_SUFFIX"]
    compiler = [*shlex.split(settings["LDCXXSHARED"]), "-I" + settings["INCLUDEPY"]]
    subprocess.run([*compiler, "-O1", "sample.cpp", "-o", module], check=True)
    name = "sample-1.0-cp314-cp314-" + sysconfig.get_platform().replace("-", "_") + ".whl"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.write(module)
        wheel.write("PKG-INFO", "sample-1.0.dist-info/METADATA")
    return name
"""


@pytest.fixture(scope="module")
def tools():
    return toolchain.fetch(changes.home())


@pytest.fixture
def cache(tmp_path, monkeypatch, tools):
    """An empty cache, but for the toolchain and the standard library's bytecode."""
    home = tmp_path / "cache/packages"
    home.mkdir(parents=True)
    home.parent.chmod(0o700)
    (home / "toolchains").symlink_to(tools.folder.parent)
    built = changes.home().parent / "python"
    built.mkdir(mode=0o700, exist_ok=True)
    (home.parent / "python").symlink_to(built)
    monkeypatch.setenv("ALONGSIDE_CACHE_DIR", str(home.parent))
    return home.parent


def start(*arguments, **variables):
    command = [sys.executable, "-m", "alongside", "packages", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=os.environ | variables, text=True, **pipes)


def packages(*arguments, status=0, **variables):
    """The command's output if it succeeds, and else its complaint."""
    process = start(*arguments, **variables)
    output, errors = process.communicate()
    assert process.returncode == status, errors
    assert "Traceback" not in errors
    return errors if status else output


def metadata(name, version):
    return f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"


def wheel(folder, files, name="sample", version="1.0", tags="cp314-cp314-wasi_0_0_0_wasm32"):
    path = folder / f"{name}-{version}-{tags}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{name}-{version}.dist-info/METADATA", metadata(name, version))
        record = "".join(f"{inside},,\n" for inside in files)
        archive.writestr(f"{name}-{version}.dist-info/RECORD", record)
        for inside, content in files.items():
            archive.writestr(inside, content)
    return path


def index_with_sample(folder, source):
    """The variables by which pip finds an sdist of `source`, and nothing else."""
    files = {
        "PKG-INFO": metadata("sample", "1.0"),
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\n'
        'backend-path = ["."]\n',
        "backend.py": BACKEND,
        "sample.cpp": source,
    }
    with tarfile.open(folder / "sample-1.0.tar.gz", "w:gz") as archive:
        for name, text in files.items():
            (folder / name).write_text(text)
            archive.add(folder / name, f"sample-1.0/{name}")
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder)}


def compiled(tools, folder, source, *flags, compiler="cc"):
    path = folder / ("module.c" if compiler == "cc" else "module.cpp")
    path.write_text(source)
    include = f"-I{tools.sysroot}/include/python3.14"
    command = [tools.sysroot / "bin" / compiler, "-shared", include, *flags, path]
    subprocess.run([*command, "-o", folder / "module.so"], check=True)
    return (folder / "module.so").read_bytes()


def test_packages_are_listed_replaced_and_removed(cache, tmp_path):
    assert packages("list") == ""
    first = wheel(tmp_path, {"sample.py": ""})
    other = wheel(tmp_path, {"other.py": ""}, "Other_Name", "2.1", "py3-none-any")
    assert packages("add", first, other) == "Added sample 1.0\nAdded other-name 2.1\n"
    assert packages("add", first) == "Already added sample 1.0\n"
    assert packages("add", wheel(tmp_path, {"sample.py": ""}, version="3")) == "Added sample 3\n"
    assert packages("list") == "other-name  2.1\nsample      3\n"

    assert "no package has been added as 'absent'" in packages(
        "remove", "sample", "absent", status=2
    )
    assert packages("remove", "Other.Name", "sample") == (
        "Removed other-name 2.1\nRemoved sample 3\n"
    )
    assert packages("list") == ""
    assert list((cache / "packages/store").iterdir()) == []


def test_a_numpy_from_another_port_is_pointed_out(cache, tmp_path):
    files = {"numpy/_core/include/numpy/npy_guest.h": "", "numpy/_distributor_init.py": ""}
    packages("add", wheel(tmp_path, files, "numpy", "2.4.6"))
    assert "run `alongside packages add numpy==2.4.6`" in start("list").communicate()[1]
    with pytest.warns(UserWarning, match="built by another version of Alongside"):
        selection.select({"numpy": None}, Locator(), Cache(None))


def test_adding_a_package_again_mends_its_files(cache, tmp_path):
    path = wheel(tmp_path, {"sample.py": "whole = True"})
    packages("add", path)
    stored = cache / "packages/store/sample/sample.py"
    stored.write_text("who")
    packages("add", path)
    assert stored.read_text() == "whole = True"


@pytest.mark.parametrize(
    ("argument", "complaint"),
    [
        ("regex>=2", "'regex>=2' is not a package"),
        ("../regex", "'../regex' is not a package"),
        ("regex-1.0.tar.gz", "is not a package"),
        ("absent-1-py3-none-any.whl", "there is no file absent-1-py3-none-any.whl"),
        ("numpy==1.26.4", "NumPy 1.26.4 cannot be built for a guest"),
    ],
)
def test_a_wrong_argument_is_refused_before_anything_is_built(cache, argument, complaint):
    assert complaint in packages("add", "numpy", argument, status=2)
    assert [path.name for path in (cache / "packages").iterdir()] == ["toolchains"]


@pytest.mark.parametrize(
    ("changed", "complaint"),
    [
        ({"tags": "cp314-cp314-manylinux_2_28_x86_64"}, "is for manylinux_2_28_x86_64"),
        ({"tags": "cp314-cp314-pyodide_2026_0_wasm32"}, "is for pyodide_2026_0_wasm32"),
        ({"tags": "cp312-cp312-wasi_0_0_0_wasm32"}, "is for cp312"),
        ({"files": {"../outside.py": ""}}, "its file '../outside.py' is outside it"),
        ({"files": {"more-1.dist-info/METADATA": ""}}, "it has 2 files .dist-info/METADATA"),
        ({"files": {f"sample{SUFFIX}": b"\x7fELF"}}, "it is not a WebAssembly module"),
        ({"files": {f"sample{SUFFIX}": b"\0asm\1\0\0\0\1\x09"}}, "a damaged WebAssembly module"),
        ({"files": {f"sample{SUFFIX}": b"\0asm\1\0\0\0"}}, "not linked as a shared library"),
        ({"name": "numpy", "version": "2.4.6"}, "would silently wrap at 32 bits"),
    ],
)
def test_a_wheel_that_no_guest_can_use_changes_nothing(cache, tmp_path, changed, complaint):
    packages("add", wheel(tmp_path, {"sample.py": ""}, version="0.9"))
    assert complaint in packages("add", wheel(tmp_path, **{"files": {}, **changed}), status=2)
    assert packages("list") == "sample  0.9\n"


def test_a_file_that_is_no_archive_is_refused(cache, tmp_path):
    path = wheel(tmp_path, {})
    path.write_bytes(path.read_bytes()[:40])
    assert "is not a valid wheel" in packages("add", path, status=2)


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("int fork(void); int f(void) { return fork(); }", "needs what a guest lacks: fork"),
        ('const char *f(void) { return "_ARRAY_API"; }', "uses NumPy's C API"),
    ],
)
def test_a_module_that_needs_what_a_guest_lacks_is_refused(cache, tools, source, complaint):
    module = compiled(tools, cache, source, "-fvisibility=default", "-Wl,--allow-undefined")
    assert complaint in packages("add", wheel(cache, {f"sample{SUFFIX}": module}), status=2)


def test_a_failed_build_gives_the_compilers_error_and_the_log(cache, tmp_path):
    index = index_with_sample(tmp_path, "#include <sys/epoll_of_sample.h>")
    complaint = packages("add", "sample", status=1, **index)
    assert "'sys/epoll_of_sample.h' file not found" in complaint
    assert "sample.cpp" in Path(complaint.split("log: ")[1].splitlines()[0]).read_text()
    assert "no index has an sdist of sample==2 for Python 3.14; the latest are 1.0" in packages(
        "add", "sample==2", status=1, **index
    )
    assert packages("list") == ""


def test_an_sdist_is_built_once_for_all_who_ask(cache, tmp_path):
    index = index_with_sample(tmp_path, SAMPLE)
    processes = [start("add", "sample==1.0", **index) for _ in range(2)]
    said = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], said
    assert sum("compile sample" in errors for errors in said) == 1

    packages("remove", "sample")
    (tmp_path / "sample-1.0.tar.gz").unlink()
    assert packages("add", "sample==1.0", **index) == "Added sample 1.0\n"


def test_a_cache_that_is_turned_off_is_named():
    assert "ALONGSIDE_CACHE_DIR" in packages("add", "numpy", status=1, ALONGSIDE_CACHE_DIR="")


def test_a_guest_uses_regex_from_its_sdist_and_a_wasi_wheel(cache, tmp_path, tools):
    module = compiled(tools, tmp_path, SAMPLE, compiler="c++")
    packages("add", "regex==2026.12.28", wheel(tmp_path, {f"sample{SUFFIX}": module}))
    script = r"""
        import alongside

        @alongside.colocated
        def guest() -> str:
            import importlib.metadata, regex, sample
            try:
                sample.find("small")
            except KeyError as error:
                missing = str(error)
            return ascii([
                regex.findall(r"\p{Greek}+", "abc \u03b1\u03b2 d"),
                regex.search(r"(?:colour){e<=1}", "my color").fuzzy_counts,
                sample.find("large"),
                missing,
                importlib.metadata.version("sample"),
            ])

        with alongside.Cluster.local(devices=1) as cluster:
            print(cluster.load(guest).on(cluster.devices[0])())
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    command = [sys.executable, tmp_path / "script.py"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    expected = [["\u03b1\u03b2"], (0, 0, 1), 1 << 40, "'no small'", "1.0"]
    assert done.stdout == f"{expected!a}\n", done.stderr


def pretend_numpy(version, tmp_path, monkeypatch):
    (folder := tmp_path / "site" / f"numpy-{version}.dist-info").mkdir(parents=True)
    (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: numpy\nVersion: {version}\n")
    monkeypatch.syspath_prepend(folder.parent)


@pytest.mark.parametrize(
    ("installed", "built"), [("2.2.6", "2.4.6"), ("2.4.1", "2.4.1"), ("2.6.0", "2.4.6")]
)
def test_numpy_is_built_in_the_nearest_version_that_can_be(
    tmp_path, monkeypatch, capsys, installed, built
):
    pretend_numpy(installed, tmp_path, monkeypatch)
    assert _parse("numpy") == ("numpy", built)
    assert (f"NumPy {installed}, which" in capsys.readouterr().err) == (installed != built)


@pytest.mark.parametrize(
    ("installed", "command"),
    [("2.2.6", "pip install numpy==2.4.6"), ("2.4.1", "alongside packages add numpy==2.4.1")],
)
def test_another_numpy_gets_a_command_that_can_work(
    cache, tmp_path, monkeypatch, installed, command
):
    files = {"numpy/_core/include/numpy/npy_guest.h": "", "numpy/__init__.py": ""}
    packages("add", wheel(tmp_path, files, "numpy", "2.4.6"))
    pretend_numpy(installed, tmp_path, monkeypatch)
    with pytest.warns(UserWarning, match=f"this program has {installed}; .* run `{command}`"):
        selection.select({"numpy": None}, Locator(), Cache(None))


@pytest.mark.parametrize(("installed", "asked"), [("2.2.6", "numpy"), ("2.4.1", "numpy==2.4.1")])
def test_a_missing_numpy_gets_a_command_that_can_work(installed, asked):
    package = selection.Package(Locator().find("numpy"), "numpy", installed, None)
    assert package.command == f"alongside packages add {asked}"
