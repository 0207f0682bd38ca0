"""A pool's snapshot: each environment's own, and what only the controller knows of them.

After `MARK` come nodes, as `_inside.values` writes them. No code runs as they are read.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from alongside import _native
from alongside._errors import InvalidArgumentError, InvalidResultError
from alongside.gym import _values
from alongside.gym._batch import Batch
from alongside.gym._inside import values
from alongside.gym._inside.rows import INFO
from alongside.gym._member import Member
from alongside.gym._pool import Pool

MARK = b"\x89ALONG environments 1\n"


def take(pool: Pool) -> bytes:
    pool.finish_calls()
    saved = [member.batch.object.snapshot.submit() for member in pool.members]
    members = []
    for member, state in zip(pool.members, saved, strict=True):
        # A sandbox has its latest row, unless a failure made that.
        is_ours = member.row and (member.is_new or "failure" in member.row[INFO])
        row = member.row if is_ours else member.row is not None
        members.append([state.result(), member.seed, member.failures, member.is_new, row])
    whole = [pool.batch_size, pool.truncates, pool.due(), members]
    return MARK + values.write(values.encode_leniently(whole))


def restore(saved: bytes, restore_one: Callable[[int, bytes], Batch]) -> Pool:
    """`restore_one` takes an environment's number and its own snapshot."""
    try:
        nodes = _native.read_nodes(saved[len(MARK) :])
        batch_size, truncates, due, listed = nodes
        states = [bytes(each[0]) for each in listed]
        if not 0 < batch_size <= len(states) or not set(due) <= set(range(len(states))):
            raise ValueError("its numbers are out of range")
    except (ValueError, TypeError, LookupError) as error:
        raise _damaged(error) from None
    members = []
    for number, (state, (_, *rest)) in enumerate(zip(states, listed, strict=True)):
        make = functools.partial(restore_one, number, state)
        member = Member(number, make(), make, truncates)
        batch: Any = member.batch
        try:
            fields = getattr(batch, "reader", _values.PLAIN).each(rest, "snapshot")
            member.seed, member.failures, member.is_new, row = fields
        except (ValueError, InvalidResultError) as error:
            raise _damaged(error) from None
        member.row = batch.row(batch.object.observe()) if row is True else row or None
        members.append(member)
    return Pool(members, batch_size, truncates, due)


def _damaged(error: Exception) -> InvalidArgumentError:
    return InvalidArgumentError(f"the snapshot is truncated or corrupted: {error}")
