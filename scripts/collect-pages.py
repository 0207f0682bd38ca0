"""Copies the site's pages into the folder that is named, in the repository's own layout.

Pages link to files outside docs/, such as the examples' READMEs and source files. The generator
sees only one folder, so this follows the links from README.md and copies what they reach. A source
file becomes a page that shows it. A link to nothing is an error, and so is a page in docs/ that no
link reaches or that the navigation lacks.
"""

import re
import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CODE_OR_LINK = re.compile(r"```.*?```|`[^`]*`|\]\((?P<path>[^)#:\s]+)(?=[)#])", re.DOTALL)
TABLE_ROW = re.compile(r"^\|.*", re.MULTILINE)
COPIED = {".css", ".png", ".svg"}


def copy_page(page: Path, copy: Path, problems: list[str]) -> list[Path]:
    """Writes the page with the site's links, and gives the files that it links to."""
    linked = []

    def relink(found: re.Match[str]) -> str:
        if found["path"] is None:
            return found[0]
        target = (page.parent / found["path"]).resolve()
        if not (target.is_file() and target.is_relative_to(ROOT)):
            problems.append(f"{page.relative_to(ROOT)}: the link `{found['path']}` is to no file")
            return found[0]
        linked.append(target)
        return found[0] if target.suffix in {".md", *COPIED} else f"{found[0]}.md"

    # In a table, GitHub needs a backslash before a `|` in code, and the generator would show it.
    text = TABLE_ROW.sub(lambda row: row[0].replace("\\|", "|"), page.read_text("utf-8"))
    copy.write_text(CODE_OR_LINK.sub(relink, text), "utf-8")
    return linked


def source_page(source: Path) -> str:
    return (
        f"---\nsearch:\n  exclude: true\n---\n\n# {source.relative_to(ROOT)}\n\n"
        f"````{source.suffix.removeprefix('.') or 'text'}\n{source.read_text('utf-8')}\n````\n"
    )


def collect(folder: Path) -> list[str]:
    """Fills the folder, and gives the problems that it found."""
    problems: list[str] = []
    waiting, seen = [ROOT / "README.md", ROOT / "docs" / "site.css"], set()
    while waiting:
        file = waiting.pop()
        if file in seen:
            continue
        seen.add(file)
        copy = folder / file.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if file.suffix == ".md":
            waiting += copy_page(file, copy, problems)
        elif file.suffix in COPIED:
            shutil.copyfile(file, copy)
        else:
            copy.with_name(f"{copy.name}.md").write_text(source_page(file), "utf-8")

    navigation = (ROOT / "zensical.toml").read_text("utf-8")
    for page in sorted(ROOT.glob("docs/**/*.md")):
        name = page.relative_to(ROOT)
        if page not in seen:
            problems.append(f"{name}: no link leads to it from README.md")
        if f'"{name}"' not in navigation:
            problems.append(f"{name}: it is not in the `nav` of zensical.toml")
    return problems


if __name__ == "__main__":
    sys.exit("\n".join(f"error: {problem}" for problem in collect(Path(sys.argv[1]))) or None)
