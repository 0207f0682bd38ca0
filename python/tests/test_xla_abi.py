"""The handlers' declarations, against the header of the installed XLA."""

import re
import shutil
import subprocess
from pathlib import Path

import jax
import pytest

from alongside import _native

# What JAX 0.11 and later call the same things.
RENAMED = {
    "XLA_FFI_Extension_Base": "XLA_FFI_InternalExtension",
    "XLA_FFI_Error_GetMessage": "XLA_FFI_Error_GetDetails",
    "XLA_FFI_ExecutionContext_Get": "XLA_FFI_InvokeContext_Get",
}


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_declared_structs_and_constants_are_those_of_the_header(tmp_path):
    header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h")
    names = set(re.findall(r"\w+", re.sub(r"//.*", "", header.read_text())))
    renames = "".join(f"#define {old} {new}\n" for old, new in RENAMED.items() if old not in names)
    facts = _native.xla_layout()
    prints = "".join(f'printf("%zu\\n", (size_t)({expression}));\n' for expression, _ in facts)
    source, program = tmp_path / "layout.c", tmp_path / "layout"
    source.write_text(
        f'#include <stdio.h>\n#include "{header}"\n{renames}int main(void) {{\n{prints}}}\n'
    )
    subprocess.run(["cc", "-w", source, "-o", program], check=True)
    printed = subprocess.run([program], check=True, capture_output=True).stdout.split()
    assert len(facts) > 100
    assert [(fact, int(value)) for (fact, _), value in zip(facts, printed, strict=True)] == facts
