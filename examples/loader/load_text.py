"""Feeds a jitted step with shuffled, packed batches of text, from a guest beside each device."""

from __future__ import annotations

import argparse
import contextlib
import itertools
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import jax.numpy as jnp
from text_loader import Batch, TextLoader

import alongside

HERE = Path(__file__).resolve().parent
DEFAULT_TOKENIZER = "openai-community/gpt2"


@jax.jit
def step(batch: Batch) -> jax.Array:
    """Stands where a training step would. It counts the records that start in the batch and its
    tokens, and sums them in a way that depends on neither their order nor their packing."""
    real = batch.segments > 0
    marks = ((batch.tokens + 1) * batch.segments * (batch.positions + 1)).astype(jnp.uint32)
    sums = (real & (batch.positions == 0), real, marks)
    return jnp.stack([it.sum(dtype=jnp.uint32) for it in sums])


def run(
    cluster: alongside.Cluster, devices: Sequence[jax.Device], args: argparse.Namespace
) -> None:
    """The job itself, which is the same on every kind of cluster that is beside `devices`."""
    groups, spare = divmod(len(devices), args.replicas)
    if spare:
        raise ValueError(f"{len(devices)} devices cannot form groups of {args.replicas} replicas")
    if args.rows % groups:
        raise ValueError(f"--rows {args.rows} cannot be split evenly into {groups} parts")
    if args.save and jax.process_index() == 0:
        check_writable(args.save)
    mesh = jax.make_mesh((groups, args.replicas), ("data", "model"), devices=devices)
    loader = TextLoader(
        cluster.load(args.guest or build_guest()),
        args.corpus,
        args.tokenizer or download_tokenizer(),
        (args.rows, args.length),
        jax.NamedSharding(mesh, jax.P("data")),
        seed=args.seed,
        format=args.format,
        field=args.field,
        end_token=args.end_token or None,
        resume=args.resume,
    )
    say(f"{loader.records} records, on a mesh of {groups} by {args.replicas}")
    if loader.ignored:
        some = ", ".join(loader.ignored[:5]) + ", ..." * (len(loader.ignored) > 5)
        say(f"{len(loader.ignored)} files not read, as their extensions are unknown: {some}")

    steps_left = args.steps
    while loader.epoch < args.epochs and steps_left:
        epoch, first = loader.epoch, loader.step
        totals, steps = jnp.zeros(3, jnp.uint32), 0
        for batch in itertools.islice(loader, steps_left):
            totals += step(batch)
            steps += 1
        steps_left -= steps
        records, tokens, checksum = totals.tolist()
        say(
            f"epoch {epoch}, steps {first} to {first + steps - 1}: "
            f"{records} records, {tokens} tokens, checksum {checksum:08x}"
        )

    if args.save:
        saved = loader.snapshot()
        if jax.process_index() == 0:
            alongside.save_snapshot(saved, args.save)
        say(f"saved before step {loader.step} of epoch {loader.epoch}")


def check_writable(path: Path) -> None:
    """Fails before the run, where saving would fail after it."""
    if path.is_dir():
        raise ValueError(f"cannot save to {path}: it is a folder")
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise ValueError(f"cannot save to {path}: {error.strerror}") from error


def say(line: str) -> None:
    """Prints once, however many processes there are."""
    if jax.process_index() == 0:
        print(line, flush=True)


def build_guest() -> Path:
    """Cargo does nothing if the component is up to date."""
    command = [sys.executable, "-m", "alongside", "build", str(HERE / "guest")]
    return Path(
        subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
    )


def download_tokenizer() -> Path:
    """The hub's library keeps it for later runs."""
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(DEFAULT_TOKENIZER, "tokenizer.json"))


def ready_files(args: argparse.Namespace) -> list[str]:
    """The flags that spare another process building or downloading anything."""
    guest, tokenizer = args.guest or build_guest(), args.tokenizer or download_tokenizer()
    return [f"--guest={guest}", f"--tokenizer={tokenizer}"]


def positive(text: str) -> int:
    """A flag's value that counts something."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def flags(description: str | None) -> argparse.ArgumentParser:
    """The flags that all three scripts have."""
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("corpus", nargs="?", default=HERE / "corpus", help="a folder or a file, or its URL")
    add("--format", choices=["txt", "jsonl", "parquet"], help="of all files, whatever their names")
    add("--field", default="text", help="the string or column that is the text (%(default)s)")
    add("--tokenizer", type=Path, help=f"a tokenizer.json (that of {DEFAULT_TOKENIZER})")
    add("--end-token", default="<|endoftext|>", help="follows each record, if any (%(default)s)")
    add("--rows", type=positive, default=12, help="of a whole batch (%(default)s)")
    add("--length", type=positive, default=16, help="of a row, in tokens (%(default)s)")
    add("--replicas", type=positive, default=1, help="devices that get each row (%(default)s)")
    add("--seed", type=int, default=0, help="of the shuffle (%(default)s)")
    add("--epochs", type=positive, default=2, help="in all, over every resume (%(default)s)")
    add("--steps", type=positive, default=sys.maxsize, help="stop after this many")
    add("--save", type=Path, metavar="FILE", help="write a snapshot at the end")
    add("--resume", type=Path, metavar="FILE", help="go on from a snapshot")
    add("--guest", type=Path, metavar="FILE", help="the component, if it is built already")
    return parser


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    """Ends the program with a message, and no traceback, if its input is bad."""
    try:
        yield
    except (alongside.Error, OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")


def main() -> None:
    parser = flags(__doc__)
    parser.add_argument("--devices", type=positive, default=4, help="without accelerators (4)")
    args = parser.parse_args()
    jax.config.update("jax_num_cpu_devices", args.devices)
    with plain_errors(), alongside.Cluster.beside(jax.devices()) as cluster:
        run(cluster, jax.devices(), args)


if __name__ == "__main__":
    main()
