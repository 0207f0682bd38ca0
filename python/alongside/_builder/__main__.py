"""What `alongside build` runs: builds the file in the first argument into the second."""

import importlib.util
import sys
import traceback
from pathlib import Path
from typing import Any

from alongside._builder.derive import derive
from alongside._builder.errors import BuildError, MissingToolError
from alongside._builder.guest import Guest
from alongside._builder.progress import progress
from alongside._colocated import is_colocated
from alongside._packages.cache import default_cache


def _definitions(path: Path) -> list[Any]:
    # Not by its own name, which may be a module's that is loaded already.
    spec = importlib.util.spec_from_file_location("__guest__", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.resolve().parent))
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals is not vars(module):
            frames = frames.tb_next
        report = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
        raise BuildError(
            f"{path} could not be imported:\n{report}",
            'keep what drives a cluster under `if __name__ == "__main__":`',
        ) from None
    found = [it for it in vars(module).values() if is_colocated(it) and it.__module__ == spec.name]
    if not found:
        raise BuildError(
            f"{path} defines no guest", "put `@alongside.colocated` on a class or a function"
        )
    return list(dict.fromkeys(found))


def main(source: str, output: str) -> int:
    try:
        exports = [derive(it) for it in _definitions(Path(source))]
        with progress("Building") as shown:
            guest = Guest(exports, default_cache())
            Path(output).write_bytes(guest.standalone(shown, guest.capture.modules.uses_http))
    except BuildError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1 if isinstance(error, MissingToolError) else 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
