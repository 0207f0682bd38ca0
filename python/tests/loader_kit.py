"""What the text loader's tests share."""

import functools
import json
import os
import sys
from pathlib import Path

import pytest
import tokenizers

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples" / "loader"
GUESTS_BUILD = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve() / "guests"
sys.path.insert(0, str(EXAMPLE))

import load_text  # noqa: E402


@functools.cache
def guest_file():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CARGO_TARGET_DIR", str(GUESTS_BUILD))
        return load_text.build_guest()


@functools.cache
def tokenizer_file():
    return load_text.download_tokenizer()


def small_tokenizer_file(folder):
    """GPT-2's with only its first merges, which each guest loads far sooner."""
    spec = json.loads(tokenizer_file().read_bytes())
    model = spec["model"]
    model["merges"] = model["merges"][:300]
    model["vocab"] = {token: id for token, id in model["vocab"].items() if id < 556}
    model["vocab"]["<|endoftext|>"] = spec["added_tokens"][0]["id"] = 556
    path = folder / "tokenizer.json"
    path.write_text(json.dumps(spec))
    return path


def encode(path, records):
    """Hugging Face's own ids for each record, and then the end token."""
    tokenizer = tokenizers.Tokenizer.from_file(str(path)).compile()
    end = tokenizer.token_to_id("<|endoftext|>")
    return [[*tokenizer.encode(it).ids, end] for it in records]


def sample_records():
    text = (EXAMPLE / "corpus/harbour.txt").read_text().splitlines()
    objects = (EXAMPLE / "corpus/notes/kitchen.jsonl").read_text().splitlines()
    return [*filter(None, text), *(json.loads(it)["text"] for it in objects)]
