#!/usr/bin/env python3
"""Checks that each top-level module of a Rust crate uses only the modules below it.

    scripts/check-layers.py host/src server session config schedule runtime limits gpu

The modules are named from the top down, and every module must be named. So no cycle can pass.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# Comments and literals are matched only so that what is inside them is skipped.
LEXEME = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | \bb?r(\#*)".*?"\1 | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])'
    | (?P<token> \w+ | :: | [{},;*] )""",
    re.DOTALL | re.VERBOSE,
)


class Token(NamedTuple):
    text: str
    line: int


def tokenize(file: Path) -> list[Token]:
    source = file.read_text()
    matches = (match for match in LEXEME.finditer(source) if match["token"])
    return [Token(match["token"], source.count("\n", 0, match.start()) + 1) for match in matches]


def heads(tokens: list[Token]) -> Iterator[Token]:
    """The first name of the path that starts `tokens`, or of each path in a `{...}` group."""
    if tokens[0].text != "{":
        yield tokens[0]
        return
    braces = 0
    for position, token in enumerate(tokens):
        braces += (token.text == "{") - (token.text == "}")
        if braces == 0:
            return
        if braces == 1 and token.text in "{," and tokens[position + 1].text != "}":
            yield from heads(tokens[position + 1 :])


def names_from_root(tokens: list[Token], depth: int) -> Iterator[Token]:
    """What a file `depth` modules deep takes from the crate's root, by `crate::` or `super::`."""
    texts = [token.text for token in tokens]
    opens_module: list[bool] = []
    for position, text in enumerate(texts):
        if text == "{":
            opens_module.append(texts[position - 2] == "mod")
        elif text == "}":
            opens_module.pop()
        elif text in ("crate", "super") and texts[position - 1] != "::":
            to_root = [text, "::"] * (1 if text == "crate" else depth + sum(opens_module))
            if texts[position : position + len(to_root)] == to_root:
                yield from heads(tokens[position + len(to_root) :])


def reexports(lib: Path) -> dict[str, str]:
    """The module behind each name that the crate's root imports."""
    imports = re.findall(
        r"^(?:pub\S* )?use (?:self::|crate::)?(\w+)(::[^;]+);", lib.read_text(), re.M
    )
    return {name: module for module, rest in imports for name in re.findall(r"\w+", rest)}


def violations(folder: Path, layers: list[str]) -> Iterator[str]:
    module_of = reexports(folder / "lib.rs") | {layer: layer for layer in layers}
    for file in sorted(folder.rglob("*.rs")):
        path = [part for part in file.relative_to(folder).with_suffix("").parts if part != "mod"]
        layer = path[0]
        if layer == "lib":
            continue
        if layer not in layers:
            yield f"{file}: `{layer}` has no place among the layers; give it one in scripts/lint"
            continue
        above = layers[: layers.index(layer)]
        for name, line in names_from_root(tokenize(file), len(path)):
            if name == "*":
                yield f"{file}:{line}: `{layer}` imports all of the crate; name what it needs"
            elif module_of.get(name) in above:
                yield f"{file}:{line}: `{layer}` uses `{module_of[name]}`, which is above it"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds lib.rs")
    parser.add_argument("layers", nargs="+", help="the crate's modules, from the top down")
    arguments = parser.parse_args()
    found = list(violations(arguments.folder, arguments.layers))
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
