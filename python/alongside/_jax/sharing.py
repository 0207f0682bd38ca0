"""Giving all processes of a call what each of them got from it."""

from __future__ import annotations

import io
import pickle
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from alongside._arrays.array import Array
from alongside._arrays.mesh import Mesh
from alongside._calls.values import Variant
from alongside._cluster.device import Device
from alongside._errors import Error, InvalidArgumentError
from alongside._sharding import _unpickle
from alongside._values import _rebuild_record

if TYPE_CHECKING:
    from alongside._cluster.context import Context


def share(own: Any, context: Context, ids: Sequence[int]) -> tuple[list[Any], list[int]]:
    """Each process's value, without its arrays, and for each of the devices `ids` the index of its
    process's. If any process gives an `Error`, all raise one.

    It is a collective of the processes that run those devices.
    """
    if context.pairing is None or context.foreign.isdisjoint(ids):
        if isinstance(own, Error):
            raise own
        return [_unpack(_pack(own))], [0] * len(ids)

    from alongside._jax.exchange import exchange

    beside = [context.pairing[device_id] for device_id in ids]
    representatives = {device.process_index: device for device in beside}
    packed = exchange(_pack(own), list(representatives.values()))
    if isinstance(own, Error):
        raise own
    parts = [_unpack(part) for part in packed]
    for process, part in zip(representatives, parts, strict=True):
        if isinstance(part, Error):
            part.args = (f"in process {process}: {part}",)
            raise part
    part_of = {process: nth for nth, process in enumerate(representatives)}
    return parts, [part_of[device.process_index] for device in beside]


def gather(own: list[Any], context: Context, ids: Sequence[int]) -> list[Any]:
    """The results of all the devices `ids`, given those of this process's. See `Future.gather`."""
    failure = next((result for result in own if isinstance(result, Error)), None)
    parts, part_indices = share(own if failure is None else failure, context, ids)
    if any(
        not isinstance(part, list) or len(part) != part_indices.count(nth)
        for nth, part in enumerate(parts)
    ):
        raise out_of_step()
    left = [iter(part) for part in parts]
    return [next(left[index]) for index in part_indices]


def out_of_step() -> Error:
    return InvalidArgumentError(
        "the processes asked each other for different things\n"
        "  help: all must ask for the same snapshots and `gather`s, in the same order"
    )


class _Packer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Array):
            return _left_out, ()
        if isinstance(value, Mesh):
            return Mesh, (value.devices.tolist(), value.axis_names, value.axis_types)
        return NotImplemented


def _left_out() -> None:
    return None


_MAKERS: list[Any] = [
    _left_out,
    _rebuild_record,
    Variant,
    _unpickle,
    Device,
    Mesh,
]


class _Unpacker(pickle.Unpickler):
    """Makes nothing but results and errors, since JAX's collectives do not know who is speaking."""

    def find_class(self, module: str, name: str) -> Any:
        for maker in [*_MAKERS, *Error.__subclasses__()]:
            if (maker.__module__, maker.__qualname__) == (module, name):
                return maker
        raise pickle.UnpicklingError(f"it names `{module}.{name}`")


def _pack(value: Any) -> bytes:
    file = io.BytesIO()
    _Packer(file, protocol=5).dump(value)
    return file.getvalue()


def _unpack(packed: bytes) -> Any:
    try:
        return _Unpacker(io.BytesIO(packed)).load()
    except (pickle.UnpicklingError, EOFError) as error:
        raise out_of_step() from error
