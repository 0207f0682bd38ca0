"""The controller's half of the loader: prefetching, epochs and snapshots."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

import alongside

_FILE_NAME = re.compile(r".+\.(txt|jsonl|ndjson|parquet|gz|zst|zstd)", re.IGNORECASE)


class Batch(NamedTuple):
    """Three `int32` arrays of one shape and sharding, which are all 0 where there is padding."""

    tokens: jax.Array
    segments: jax.Array  # The number of each token's record in the corpus, from 1.
    positions: jax.Array  # Each token's place in its record, from 0.


class TextLoader:
    """Batches from a guest beside each of a sharding's devices, which works one batch ahead.

    Under `jax.distributed`, every process makes one, and does the same things with it.

    Attributes:
        epoch: The epoch of the next batch, from 0.
        step: That batch's number in its epoch, from 0.
        records: How many records an epoch has.
        ignored: The corpus's files that are of no known format.
    """

    def __init__(
        self,
        component: alongside.Component,
        corpus: str | Path,
        tokenizer: str | Path,
        shape: tuple[int, int],
        sharding: jax.NamedSharding,
        *,
        seed: int | None = 0,
        format: str | None = None,
        field: str = "text",
        end_token: str | None = "<|endoftext|>",
        resume: str | Path | bytes | None = None,
        window_bytes: int = 64 << 20,
    ) -> None:
        """Checks every line of the corpus, and starts on the first batch.

        Args:
            component: The guest, loaded on a cluster that is beside JAX's devices.
            corpus: A folder or a file, which must be at this path on every host, or the
                URL of either, such as `s3://bucket/train`. A URL is taken for a file's by its
                extension, and the guests are then given the folder that holds it.
            tokenizer: A `tokenizer.json`, which only the controller needs.
            shape: The rows and columns of a whole batch.
            sharding: Which device gets what of each batch.
            seed: Fixes each epoch's shuffle. With None, there is none.
            format: "txt", "jsonl" or "parquet", to read every file as that, whatever its extension.
            field: Which string of a JSON object, or which column of Parquet, is the text.
            end_token: The token that follows each record, if any.
            resume: A snapshot to go on from. The shape and the sharding may differ from its.
            window_bytes: How much text is shuffled together, if the corpus is at a URL, or has
                compressed files or Parquet.
        """
        folder, path = granted_folder(corpus), Path(corpus)
        if is_url(corpus):
            name = str(corpus).removeprefix(str(folder)).removeprefix("/")
        else:
            name = path.resolve().name if path.is_file() else ""
        if name and _extension(Path(name)) != _extension(path):
            # A link, as into the Hub's cache, where files are named by their hashes.
            format = format or _extension(path) or None
        settings = {
            "name": name,
            "in_store": is_url(corpus),
            "window_bytes": window_bytes,
            "format": format,
            "field": field,
            "end_token": end_token,
            "seed": seed,
            "shape": shape,
        }
        tokenizer_json = np.fromfile(tokenizer, np.uint8)

        Loader = component.Loader.options(read_dirs={"/corpus": folder}, memory_limit=2 << 30)
        self._guests = (Loader() if resume is None else Loader.restore(resume)).on(sharding.mesh)
        if resume is not None:
            # On as many devices as before, each gets back only its own rows, but may need others.
            self._guests.learn([*set(self._guests.rows.submit().gather())])
        # With `gather`, all processes see every device's result, or all raise its error.
        found = self._guests.survey.submit(settings, tokenizer_json, sharding).gather()
        if len({it.fingerprint for it in found}) > 1:
            raise ValueError(f"the hosts differ in their copies of {corpus}, or in their settings")
        opened = self._guests.open.submit([it.survey for it in found]).gather()
        self.epoch: int = opened[0].epoch
        self.step: int = opened[0].step
        self.records: int = opened[0].records
        self.ignored: list[str] = opened[0].ignored

        spec = alongside.ShapeDtypeStruct(shape, np.int32, sharding=sharding)
        self._batch = self._guests.batch.specialize(out_specs_fn=lambda: [spec] * 3)
        self._ahead = self._batch.submit(self.epoch, self.step)

    def __iter__(self) -> Iterator[Batch]:
        """Gives what is left of the current epoch."""
        epoch = self.epoch
        while self.epoch == epoch:
            # A device that has run out gives padding until all have.
            done = all(it.done for it in self._ahead.gather())
            part = self._ahead.result()
            batch = Batch(part.tokens.to_jax(), part.segments.to_jax(), part.positions.to_jax())
            self.epoch, self.step = (epoch + 1, 0) if done else (epoch, self.step + 1)
            self._ahead = self._batch.submit(self.epoch, self.step)
            yield batch

    def snapshot(self) -> bytes:
        """The place after the last batch that was given out, whatever has been prefetched."""
        saved: bytes = self._guests.snapshot()
        return saved

    def close(self) -> None:
        """Removes the guests, as closing their cluster also does."""
        self._guests.close()


def granted_folder(corpus: str | Path) -> str | Path:
    """The folder that the guests are given, which a remote host must allow."""
    if is_url(corpus):
        above, _, name = str(corpus).rpartition("/")
        is_file = _FILE_NAME.fullmatch(name) and not above.endswith("/")  # It may be the bucket.
        return above if is_file else corpus
    path = Path(corpus).resolve()
    return path.parent if path.is_file() else path


def is_url(corpus: str | Path) -> bool:
    return "://" in str(corpus)


def _extension(path: Path) -> str:
    """Such as `txt`, or `jsonl.gz`."""
    is_compressed = path.suffix.lower() in (".gz", ".zst", ".zstd")
    return "".join(path.suffixes[-1 - is_compressed :]).removeprefix(".")
