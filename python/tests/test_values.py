import dataclasses
import enum
import pickle

import numpy as np
import pytest

import alongside
from alongside import Variant

EVERYTHING = {
    "flag": True,
    "letter": "é",
    "unsigned": (255, 65535, 2**32 - 1, 2**64 - 1),
    "signed": (-128, -32768, -(2**31), -(2**63)),
    "floats": (0.5, 0.1),
    "text": "snow \N{SNOWMAN}",
    "bytes": b"\x00\xff",
    "grid": [[1, -2], []],
    "maybe": Variant("some", None),
    "outcome": Variant("err", "no"),
    "only_ok": Variant("ok", 1),
    "only_err": "ok",
    "bare": "err",
    "permissions": ["read", "execute"],
    "color": "dark-blue",
    "figures": ["empty", Variant("circle", 2.0)],
}


class Color(enum.Enum):
    DARK_BLUE = 7


@dataclasses.dataclass
class Point:
    x: int
    y: int


@pytest.fixture
def echo(cluster, guest):
    return cluster.load(guest("plain")).echo.on(cluster.devices[0])


def test_every_type_goes_there_and_back_and_a_record_is_a_named_tuple(echo):
    back = echo(EVERYTHING)
    assert type(back).__name__ == "Everything"
    assert back._asdict() == EVERYTHING
    assert echo(back) == back == pickle.loads(pickle.dumps(back))


@pytest.mark.parametrize(
    ("field", "given", "back"),
    [
        ("flag", np.True_, True),
        ("floats", (np.float32(0.5), 3), (0.5, 3.0)),
        ("unsigned", np.array([1, 2, 3, 4]), (1, 2, 3, 4)),
        ("signed", [np.int8(1), np.array(2), 3, 4], (1, 2, 3, 4)),
        ("text", np.str_("a"), "a"),
        ("bytes", bytearray(b"ab"), b"ab"),
        ("bytes", memoryview(b"abc")[::2], b"ac"),
        ("bytes", [1, 2], b"\x01\x02"),
        ("grid", np.arange(4).reshape(2, 2), [[0, 1], [2, 3]]),
        ("grid", [np.array([1, 2], ">i4"), range(2)], [[1, 2], [0, 1]]),
        ("maybe", None, None),
        ("maybe", 4, Variant("some", 4)),
        ("permissions", {"write"}, ["write"]),
        ("permissions", {"read": True, "write": False}, ["read"]),
        ("color", Color.DARK_BLUE, "dark-blue"),
        ("color", "dark_blue", "dark-blue"),
        (
            "figures",
            [{"line": (Point(1, 2), {"y": 4, "x": 3})}],
            [Variant("line", ((1, 2), (3, 4)))],
        ),
    ],
)
def test_what_python_users_would_pass_is_understood(echo, field, given, back):
    assert getattr(echo({**EVERYTHING, field: given}), field) == back


@pytest.mark.parametrize(
    ("field", "given", "cause"),
    [
        ("flag", 1, "`value.flag`: expected bool, but got the integer 1"),
        ("unsigned", (256, 0, 0, 0), r"`value.unsigned\[0\]`: expected u8, from 0 to 255"),
        ("unsigned", (0, 0, 0, 2**200), "more than 127 bits"),
        ("unsigned", (True, 0, 0, 0), "but got the bool true"),
        ("signed", (1.0, 0, 0, 0), "expected s8, but got the float 1.0"),
        ("floats", (1e300, 0), "expected f32, which cannot hold"),
        ("text", "\ud800", "lone surrogate"),
        ("text", object(), "`value.text`: expected string, but got a `object`"),
        ("grid", [np.array([2**40])], r"`value.grid\[0\]\[0\]`: expected s32"),
        ("grid", "12", "expected list<list<s32>>"),
        ("color", "blue", "no `color` case `blue`"),
    ],
)
def test_a_wrong_value_is_refused_with_its_place(echo, field, given, cause):
    with pytest.raises(alongside.InvalidArgumentError, match=cause):
        echo({**EVERYTHING, field: given})


def test_a_value_that_holds_itself_is_refused(echo, cluster, probe):
    loop = []
    loop.append(loop)
    with pytest.raises(alongside.InvalidArgumentError):
        echo({**EVERYTHING, "grid": loop})
    nested = alongside.per_device([alongside.per_device([1])])
    with pytest.raises(alongside.InvalidArgumentError, match="inside another"):
        probe.narrow.on(cluster.devices[:1])(nested, 0)


def test_large_bytes_pass_beyond_the_limit_on_lists(cluster, probe):
    data = bytes(range(256)) * 20_000
    assert probe.echo_bytes.on(cluster.devices[0])(data) == data
