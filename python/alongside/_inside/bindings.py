"""The modules that componentize-py generates, which exist only in a sandbox."""

import importlib
import sys
from typing import Any

IN_SANDBOX = "componentize_py_runtime" in sys.builtin_module_names


def _generated(name: str) -> Any:
    return importlib.import_module(name) if IN_SANDBOX else None


arrays = _generated("wit_world.imports.arrays")
device = _generated("wit_world.imports.device")
exports = _generated("wit_world.exports.alongside_exports")
types = _generated("componentize_py_types")
