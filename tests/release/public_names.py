"""Every public name and signature of the release is still there. scripts/check-release runs it.

`$RELEASE_FOLDER` and `$TODAY_FOLDER` each have the Python package in python/, and rustdoc's pages
in doc/.
"""

import html
import os
import re
from pathlib import Path

import griffe
import pytest

RELEASE, TODAY = Path(os.environ["RELEASE_FOLDER"]), Path(os.environ["TODAY_FOLDER"])

# The headers of methods, variants and trait implementations, and a struct's fields.
MEMBER = re.compile(
    r'<h[34] class="code-header">(.*?)</h[34]>|<span id="structfield\..*?<code>(.*?)</code>', re.S
)
DECLARATION = re.compile(r'<pre class="rust item-decl">(.*?)</pre>', re.S)


def test_pythons_public_names_and_signatures_remain():
    release, today = (
        griffe.load("alongside", search_paths=[folder / "python"], resolve_aliases=True)
        for folder in (RELEASE, TODAY)
    )
    assert "load" in release["Cluster"].members
    changes = griffe.find_breaking_changes(release, today)
    assert [change.explain() for change in changes if not is_about_a_stars_default(change)] == []


def is_about_a_stars_default(change):
    """`*args` has a default where griffe reads a stub, and none where it inspects a module."""
    stars = (griffe.ParameterKind.var_positional, griffe.ParameterKind.var_keyword)
    required = change.kind is griffe.BreakageKind.PARAMETER_CHANGED_REQUIRED
    return required and change.new_value.kind in stars


@pytest.mark.parametrize("crate", ["alongside", "alongside_guest"])
def test_rusts_public_names_and_signatures_remain(crate):
    release, today = (rust_api(folder / "doc" / crate) for folder in (RELEASE, TODAY))
    assert len(release) > 100
    assert sorted(release - today) == []


def rust_api(folder):
    """A line for each fact about a crate that a program can depend on, from rustdoc's pages.

    Rustdoc's JSON would be easier to read, but it needs a nightly compiler.
    """
    facts = set()
    for path in folder.rglob("*.*.html"):
        # What follows there comes from other crates, as `impl<T> From<T> for T` does.
        page = path.read_text().partition('id="blanket-implementations"')[0]
        declaration = DECLARATION.search(page)
        if not declaration:  # A redirect from a private module's path.
            continue
        texts = [plain(header or field) for header, field in MEMBER.findall(page)]
        whole = plain(declaration[1])
        if path.name.startswith("trait."):
            # A new method with no default would break a user's implementation.
            texts += [whole.partition("{")[0], f"requires {required_items(page)}"]
        elif "non_exhaustive" in whole or "private fields" in whole:
            texts.append(re.match(r"[^{(]*", whole.replace("#[non_exhaustive]", ""))[0].strip())
        else:
            # A user's pattern or literal may name all of its variants or fields.
            texts.append(whole)
        facts |= {f"{path.relative_to(folder)}: {text}" for text in texts if "impl !" not in text}
    return facts


def required_items(page):
    return sorted(re.findall(r'id="tymethod\.(\w+)"', page))


def plain(markup):
    """The text of a declaration, on one line. A function's is without its parameters' names."""
    text = " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup.replace("<div", " <div"))).split())
    text = text.replace("( ", "(").replace(", )", ")").removesuffix(" ⓘ")
    return re.sub(r"(?<=[( ])[a-z_][a-z0-9_]*: ", "", text) if re.search(r"\bfn ", text) else text
