"""The XCom forms of numpy's, pandas's and Polars's values."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from io import BytesIO
from typing import Any


def encode_array(value: Any) -> tuple[str, Any] | None:
    """A kind, and parts that the codec can encode in turn."""
    library = type(value).__module__.partition(".")[0]
    return {"numpy": _describe_numpy, "pandas": _describe_pandas, "polars": _describe_polars}[library](value)


def _describe_numpy(value: Any) -> tuple[str, Any] | None:
    numpy = import_module("numpy")
    if isinstance(value, numpy.generic):
        if value.dtype.kind in "biuf" and value.dtype.itemsize <= 8:
            return "numpy.number", [value.dtype.name, value.item()]
        return "numpy.scalar", numpy.asarray(value)
    if isinstance(value, numpy.ma.MaskedArray):
        return "numpy.masked", [value.data, numpy.ma.getmaskarray(value)]
    if not isinstance(value, numpy.ndarray):
        return None
    if value.dtype.hasobject:
        return "numpy.objects", [list(value.shape), value.ravel().tolist()]
    return "numpy.array", [numpy.lib.format.dtype_to_descr(value.dtype), list(value.shape), value.tobytes()]


def _numpy_array(stored: list[Any]) -> Any:
    numpy = import_module("numpy")
    dtype = numpy.lib.format.descr_to_dtype(stored[0])
    return numpy.frombuffer(bytearray(stored[2]), dtype).reshape(stored[1])


def _numpy_objects(stored: list[Any]) -> Any:
    return import_module("numpy").fromiter(stored[1], object, len(stored[1])).reshape(stored[0])


def _describe_pandas(value: Any) -> tuple[str, Any] | None:
    pandas = import_module("pandas")
    if value is pandas.NA or value is pandas.NaT:
        return "pandas.missing", "NA" if value is pandas.NA else "NaT"
    if isinstance(value, pandas.DataFrame):
        return "pandas.frame", [value.index, value.columns, [_values(column) for _, column in value.items()]]
    if isinstance(value, pandas.Series):
        return "pandas.series", [_values(value), value.index, value.name]
    if isinstance(value, pandas.RangeIndex):
        return "pandas.range", [value.start, value.stop, value.step, value.name]
    if isinstance(value, pandas.MultiIndex):
        return "pandas.levels", [value.get_level_values(level) for level in range(value.nlevels)]
    if isinstance(value, pandas.Index):
        dated = isinstance(value, (pandas.DatetimeIndex, pandas.TimedeltaIndex))
        return "pandas.index", [_values(value), value.name, value.freqstr if dated else None]
    if isinstance(value, pandas.Categorical):
        return "pandas.categorical", [value.codes, value.categories, value.ordered]
    if isinstance(value, pandas.arrays.DatetimeArray) and value.tz:
        return "pandas.zoned", [value.tz_convert(None).to_numpy(), value.tz]
    if isinstance(value, pandas.api.extensions.ExtensionArray):
        return "pandas.array", [list(value.astype(object)), str(value.dtype)]
    if isinstance(value, pandas.Timestamp):
        return "pandas.timestamp", [value.to_datetime64(), value.tz]
    if isinstance(value, pandas.Timedelta):
        return "pandas.timedelta", value.to_timedelta64()
    if isinstance(value, pandas.Period):
        return "pandas.period", [value.ordinal, value.freqstr]
    if isinstance(value, pandas.Interval):
        return "pandas.interval", [value.left, value.right, value.closed]
    return None


def _values(column: Any) -> Any:
    return column.to_numpy() if isinstance(column.dtype, import_module("numpy").dtype) else column.array


def _pandas() -> Any:
    return import_module("pandas")


def _frame(stored: list[Any]) -> Any:
    index, columns, arrays = stored
    series = {at: _pandas().Series(array, dtype=array.dtype) for at, array in enumerate(arrays)}
    frame = _pandas().DataFrame(series, index=range(len(index)))
    frame.index, frame.columns = index, columns
    return frame


def _index(stored: list[Any]) -> Any:
    index = _pandas().Index(stored[0], dtype=stored[0].dtype, name=stored[1], tupleize_cols=False)
    return type(index)(index, freq=stored[2]) if stored[2] else index


def _in_zone(times: Any, zone: Any) -> Any:
    return times.tz_localize("UTC").tz_convert(zone) if zone else times


def _describe_polars(value: Any) -> tuple[str, Any] | None:
    if isinstance(value, import_module("polars").DataFrame):
        return "polars.frame", value.write_ipc(None).getvalue()
    return None


DECODERS: dict[str, Callable[[Any], Any]] = {
    "numpy.number": lambda stored: import_module("numpy").dtype(stored[0]).type(stored[1]),
    "numpy.scalar": lambda array: array[()],
    "numpy.masked": lambda stored: import_module("numpy.ma").MaskedArray(*stored),
    "numpy.objects": _numpy_objects,
    "numpy.array": _numpy_array,
    "pandas.missing": lambda name: _pandas().NA if name == "NA" else _pandas().NaT,
    "pandas.frame": _frame,
    "pandas.series": lambda stored: _pandas().Series(stored[0], stored[1], stored[0].dtype, stored[2]),
    "pandas.range": lambda stored: _pandas().RangeIndex(*stored[:3], name=stored[3]),
    "pandas.levels": lambda levels: _pandas().MultiIndex.from_arrays(levels),
    "pandas.index": _index,
    "pandas.categorical": lambda stored: _pandas().Categorical.from_codes(*stored),
    "pandas.zoned": lambda stored: _in_zone(_pandas().DatetimeIndex(stored[0]), stored[1]).array,
    "pandas.array": lambda stored: _pandas().array(stored[0], dtype=stored[1]),
    "pandas.timestamp": lambda stored: _in_zone(_pandas().Timestamp(stored[0]), stored[1]),
    "pandas.timedelta": lambda span: _pandas().Timedelta(span),
    "pandas.period": lambda stored: _pandas().Period(ordinal=stored[0], freq=stored[1]),
    "pandas.interval": lambda stored: _pandas().Interval(*stored),
    "polars.frame": lambda data: import_module("polars").read_ipc(BytesIO(data)),
}
