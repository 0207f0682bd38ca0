"""Rectangular parts of arrays."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Block:
    """The indices from `start` up to, but without, `stop`."""

    start: tuple[int, ...]
    stop: tuple[int, ...]

    @classmethod
    def of(cls, index: Sequence[slice], shape: Sequence[int]) -> Block:
        spans = [part.indices(length) for part, length in zip(index, shape, strict=True)]
        return cls(tuple(it[0] for it in spans), tuple(it[1] for it in spans))

    @property
    def spans(self) -> list[tuple[int, int]]:
        return list(zip(self.start, self.stop, strict=True))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(stop - start for start, stop in self.spans)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def overlaps(self, other: Block) -> bool:
        pairs = zip(self.spans, other.spans, strict=True)
        return all(max(ours[0], theirs[0]) < min(ours[1], theirs[1]) for ours, theirs in pairs)

    def split(self, most: int) -> Iterator[tuple[int, Block]]:
        """Blocks of at most `most` elements that follow one another in row-major order, each with
        the number of elements before it."""
        if self.size <= most:
            yield 0, self
            return
        shape, spans, before = self.shape, self.spans, 0
        axis = next(it for it in range(len(shape)) if math.prod(shape[it + 1 :]) <= most)
        step = most // math.prod(shape[axis + 1 :])
        for outer in itertools.product(*itertools.starmap(range, spans[:axis])):
            for start in range(*spans[axis], step):
                stop = min(start + step, self.stop[axis])
                part = Block(
                    (*outer, start, *self.start[axis + 1 :]),
                    (*(it + 1 for it in outer), stop, *self.stop[axis + 1 :]),
                )
                yield before, part
                before += part.size

    def __str__(self) -> str:
        return f"[{','.join(f'{start}:{stop}' for start, stop in self.spans)}]"
