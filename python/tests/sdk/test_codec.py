"""XComs come back exactly, through strict JSON."""

import enum
import json
from collections import OrderedDict, deque, namedtuple
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import attrs
import numpy
import pandas
import pendulum
import pytest

from airflow.sdk import Asset
from leeward.codec import decode, encode

Point = namedtuple("Point", "x y")


class Colour(str, enum.Enum):
    RED = "red"


@dataclass(frozen=True)
class Batch:
    rows: tuple
    total: int = field(init=False, default=7)


@attrs.define
class Job:
    cost: Decimal


def round_trip(value):
    return decode(json.loads(json.dumps(encode(value), allow_nan=False, ensure_ascii=False).encode()))


@pytest.mark.parametrize(
    "value",
    [
        [2**70, -(2**70), 2**63, float("nan"), float("-inf"), -0.0, 1.0, 1 + 2j],
        ["Zürich 🚀", "\udc80", b"\x00\xff", bytearray(b"a")],
        [(1, ("a", [2])), {3}, frozenset({(4, 5)}), deque([1])],
        [Decimal("19.990"), Fraction(1, 3), UUID(int=5), Path("/data/a.csv")],
        [date(2024, 2, 29), time(1, 2, 3, 4), timedelta(days=-1, microseconds=1), datetime(2024, 1, 1, 0, 0, 0, 1)],
        datetime(2024, 1, 1, tzinfo=timezone.utc),
        datetime(2024, 1, 1, tzinfo=timezone(timedelta(hours=-3))),
        datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
        [pendulum.datetime(2024, 3, 1, tz="Asia/Kolkata"), pendulum.datetime(2024, 3, 1), pendulum.date(2024, 3, 1)],
        {"$type": "decimal", "value": "1"},
        {(1, 2): "pair", date(2024, 1, 1): "day"},
        {1: "number", "1": "text"},
        [Point(1, (2,)), Colour.RED, Batch((1, 2)), Job(Decimal("1.50")), Asset("s3://bucket/key")],
        [numpy.int32(3), numpy.float32("nan"), numpy.bool_(True), numpy.datetime64("2024-03-01")],
        numpy.arange(6, dtype="uint8").reshape(2, 3).T,
        numpy.array([[1], "a", None], dtype=object),
        numpy.array([(1, 2.5)], dtype=[("a", "i4"), ("b", "f8")]),
        [pandas.Timestamp("2024-03-01 00:00:00.000000001", tz="Europe/Paris"), pandas.NA, pandas.NaT],
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_comes_back_exactly(value):
    assert repr(round_trip(value)) == repr(value)


def test_plain_data_stays_plain():
    assert encode({"a": [1, 2.5, None, True, "é"], 1: OrderedDict(b=2)}) == {
        "a": [1, 2.5, None, True, "é"],
        "1": {"b": 2},
    }


def test_a_class_made_in_a_function_comes_back():
    @dataclass
    class Local:
        size: int

    assert round_trip(Local(3)) == Local(3)


def test_data_frames_keep_their_types_and_indexes():
    frame = pandas.DataFrame(
        {
            "count": pandas.array([1, None], dtype="Int64"),
            "ratio": [0.1, float("nan")],
            "name": ["a", None],
            "mixed": [Decimal("1.10"), (1, 2)],
            "kind": pandas.Categorical(["x", "y"], ordered=True),
            "at": pandas.date_range("2024-03-01", periods=2, tz="America/New_York"),
            "month": pandas.period_range("2024-03", periods=2, freq="M"),
            7: [True, False],
        }
    )
    daily = frame.set_axis(pandas.date_range("2024-03-01", periods=2))
    for each in (frame, frame.set_index(["kind", "at"]), daily, frame.iloc[:0], frame[["ratio", "ratio"]]):
        pandas.testing.assert_frame_equal(round_trip(each), each, check_exact=True)
    pandas.testing.assert_series_equal(round_trip(daily["mixed"]), daily["mixed"])


def test_refuses_what_only_pickle_could_hold():
    with pytest.raises(TypeError, match="builtins.object cannot be an XCom"):
        encode([object()])


def test_an_xcom_from_outside_cannot_call_any_class():
    with pytest.raises(TypeError, match="not of the kind"):
        decode({"$type": "enum", "value": {"module": "pathlib", "class": "Path", "state": "x"}})
