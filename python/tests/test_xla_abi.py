"""The handlers' declarations, against the header of the installed XLA."""

import subprocess

import jax

from alongside import _native


def test_the_declared_structs_and_constants_are_those_of_the_header(tmp_path):
    facts = _native.xla_layout()
    prints = "".join(f'printf("%zu\\n", (size_t)({expression}));\n' for expression, _ in facts)
    source, program = tmp_path / "layout.c", tmp_path / "layout"
    source.write_text(
        f'#include <stdio.h>\n#include "xla/ffi/api/c_api.h"\nint main(void) {{\n{prints}}}\n'
    )
    subprocess.run(["cc", "-w", "-I", jax.ffi.include_dir(), source, "-o", program], check=True)
    printed = subprocess.run([program], check=True, capture_output=True).stdout.split()
    assert len(facts) > 100
    assert [(it, int(value)) for (it, _), value in zip(facts, printed, strict=True)] == facts
