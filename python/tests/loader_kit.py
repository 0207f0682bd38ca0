"""What the text loader's tests share."""

import functools
import itertools
import json
import os
import random
import sys
from collections import defaultdict
from pathlib import Path

import jax
import numpy as np
import pytest
import tokenizers

import alongside

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples" / "loader"
GUESTS_BUILD = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve() / "guests"
sys.path.insert(0, str(EXAMPLE))

import load_text  # noqa: E402
from text_loader import TextLoader  # noqa: E402

WORDS = "tide rope gull fog ferry it's  naïve 東京 🍋 1,024 \t e\u0301 \u2028 <|endoftext|> DON'T"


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


def prose(count, seed=0):
    """Records from one word to many rows long."""
    rng, words = random.Random(seed), WORDS.split(" ")
    lengths = (rng.choice([0, 1, 3, 8, 20, 90]) for _ in range(count))
    return [" ".join([f"no. {n}", *rng.choices(words, k=it)]) for n, it in enumerate(lengths)]


def json_lines(records, field="text"):
    return "".join(json.dumps({field: it}, ensure_ascii=False) + "\n" for it in records)


def folder_of(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def sharded(data, model=1, spec=("data",)):
    mesh = jax.make_mesh((data, model), ("data", "model"), devices=jax.devices()[: data * model])
    return jax.NamedSharding(mesh, jax.P(*spec))


def take(loader, steps=None):
    return [np.array(batch) for batch in itertools.islice(loader, steps)]


def records_in(batches):
    """Each record's ids, by its number. Any token that is out of its turn is a failure."""
    found = defaultdict(list)
    for batch in batches:
        for token, segment, position in batch.reshape(3, -1).T.tolist():
            if segment == 0:
                assert (token, position) == (0, 0)
            else:
                assert position == len(found[segment])
                found[segment].append(token)
    return dict(found)


def numbered(ids):
    return dict(enumerate(ids, start=1))


@pytest.fixture(scope="module", name="loaded")
def loaded_fixture():
    with alongside.Cluster.beside(jax.devices()) as cluster:
        yield cluster, cluster.load(guest_file())


@pytest.fixture(scope="module", name="small_tokenizer")
def small_tokenizer_fixture(tmp_path_factory):
    return small_tokenizer_file(tmp_path_factory.mktemp("tokenizer"))


@pytest.fixture(name="start")
def start_fixture(loaded, small_tokenizer):
    made = []

    def start(corpus, sharding=None, shape=(12, 16), tokenizer=small_tokenizer, **options):
        sharding = sharding or sharded(2)
        made.append(TextLoader(loaded[1], corpus, tokenizer, shape, sharding, **options))
        return made[-1]

    yield start
    for loader in made:
        loader.close()
