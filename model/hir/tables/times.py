"""Reads a column of times, however they are spelt, as seconds since 1970 in UTC."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hir.arrays import Doubles
from hir.errors import InputError
from hir.tables.block import Block
from hir.tables.cells import distinct, flags, spell
from hir.tables.database import database

_CLOCKS = ("", "%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%z", "%H:%M:%S %z")
_NAMED = ("%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %y", "%b %d %Y", "%B %d %Y")
_ORDERS = ("%d %m", "%m %d")
_ASK = "give its spelling with --time-format, such as %y%m%d%H or %d/%m/%Y (%s for epoch seconds)"
_FIRST, _LAST = 1e8, 1e10  # 1973 to 2286. Outside these years, a number is more likely something else


@dataclass
class Times:
    """Whether the day or the month comes first is settled once, by all of the source's rows."""

    name: str
    source: Iterable[Block]
    time_format: str | None
    usual_format: str | None = None
    """The training files' format, which is used if it fits."""
    _orders: list[str] = field(default_factory=lambda: list(_ORDERS))

    def read(self, block: Block, blanks: bool = False) -> Doubles:
        column = block[self.name]
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            seconds, blank = _seconds(column), flags(column.is_null())
        else:
            text, codes = self._text(block)
            seconds, blank = self._parse(block, text)[codes], flags(text.is_null())[codes]
        if not blanks:
            block.refuse(self.name, blank, "is no time; every row needs one")
        unread = ~blank & ~((seconds > -3e10) & (seconds < 2.5e11))
        misfit = self.time_format and f"does not fit --time-format {self.time_format}"
        block.refuse(self.name, unread, misfit or f"is no known time; {_ASK}")
        return seconds

    def _text(self, block: Block) -> tuple[pa.Array, np.ndarray]:
        try:
            values, codes = distinct(block[self.name])
            text = pc.utf8_trim_whitespace(spell(values))
        except pa.ArrowException:
            raise InputError(f"{block.origin}, column {self.name} does not hold times") from None
        return pc.if_else(pc.equal(text, ""), None, text), codes

    def _parse(self, block: Block, text: pa.Array) -> Doubles:
        if self.time_format:
            return _formatted(text, self.time_format)
        if self.usual_format and _unread(seconds := _formatted(text, self.usual_format), text) == 0:
            return seconds
        seconds = _epoch(text)
        for read in _year_first, _with_month_name, partial(self._day_and_month, block):
            if _unread(seconds, text):
                seconds = np.fmax(seconds, read(text))
        return seconds

    def _day_and_month(self, block: Block, text: pa.Array) -> Doubles:
        seconds = self._narrow(text)
        if len(self._orders) > 1 and not np.isnan(seconds).all():
            for other in self.source:
                self._narrow(self._text(other)[0])
                if len(self._orders) == 1:
                    return self._narrow(text)
            either = np.abs(seconds - _in_order(text, _ORDERS[1])) > 0
            problem = "may have the day or the month first; settle it with --time-format, such as %d/%m/%Y"
            block.refuse(self.name, either[self._text(block)[1]], problem)
        return seconds

    def _narrow(self, text: pa.Array) -> Doubles:
        """Keep the orders that read the most of `text`, and return a reading."""
        readings = {order: _in_order(text, order) for order in self._orders}
        fewest = min(_unread(seconds, text) for seconds in readings.values())
        self._orders = [order for order in readings if _unread(readings[order], text) == fewest]
        return readings[self._orders[0]]


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _seconds(times: pa.Array) -> Doubles:
    return np.asarray(times.cast(pa.timestamp("us"), safe=False).cast(pa.int64()), np.float64) / 1e6


def _unread(seconds: Doubles, text: pa.Array) -> int:
    return int(np.isnan(seconds).sum() - text.null_count)


def _numbers(text: pa.Array) -> Doubles:
    plain = _matching(text, r"^-?\d+([.,]\d*)?(e\+\d+)?$")
    return np.asarray(pc.replace_substring(plain, ",", ".").cast(pa.float64()))


def _epoch(text: pa.Array) -> Doubles:
    """Seconds, milliseconds, microseconds or nanoseconds, which their size tells apart."""
    numbers = _numbers(text)
    seconds = numbers / 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], numbers, "right")
    # 2014102923 and 1410292359 are dates to the eye, and also epoch seconds. Real ones would not all be.
    calendar = r"^((19|20)\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d([0-5]\d){0,2})$"
    packed = r"^\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])[0-5]\d([0-5]\d)?$"
    for pattern, enough in (calendar, 1), (packed, 20):
        if len(text) >= enough and pc.all(pc.match_substring_regex(text, pattern)).as_py():
            return np.full(len(text), np.nan)
    return np.where((seconds >= _FIRST) & (seconds < _LAST), seconds, np.nan)


def _formatted(text: pa.Array, time_format: str) -> Doubles:
    if time_format == "%s":
        return _numbers(text)
    try:
        return _select("try_strptime(t, $1)", text, time_format)
    except (duckdb.InvalidInputException, duckdb.NotImplementedException):
        raise InputError(f"--time-format {time_format!r:.60} is not a strptime format") from None


def _year_first(text: pa.Array) -> Doubles:
    for zone in None, "UTC":  # plain ISO 8601, which Arrow reads many times faster
        with suppress(pa.ArrowInvalid):
            return _seconds(text.cast(pa.timestamp("us", zone)))
    dashed = pc.replace_substring_regex(_matching(text, r"^\d{4}\D"), r"^(\d+)\.(\d+)\.", r"\1-\2-")
    whole = pc.replace_substring_regex(dashed, r"([T ]\d\d:\d\d)([Z+-])", r"\1:00\2")
    return _select("try_cast(t AS TIMESTAMPTZ)", whole)


def _with_month_name(text: pa.Array) -> Doubles:
    plain = pc.replace_substring_regex(text, r"(?i)^(mon|tue|wed|thu|fri|sat|sun)\w*,? ", "")
    return _loosely(_matching(plain, r"^(\d+\W+)?\pL{3}"), _NAMED)


def _in_order(text: pa.Array, order: str) -> Doubles:
    """Leaves out 24-01-15, in which the year may come first."""
    dates = _matching(text, r"^\d\d?([/.] ?\d\d?[/.]|[- ]\d\d?[- ]\d{4})")
    return _loosely(dates, (f"{order} %y", f"{order} %Y"))


def _loosely(text: pa.Array, dates: Iterable[str]) -> Doubles:
    """Dates of three parts, whatever stands between them, with or without a time of day."""
    spaced = pc.replace_substring_regex(text, r"^(\w+)[-/.,\s]+(\w+)[-/.,\s]+(\w+)[,\s]*", r"\1 \2 \3 ")
    plain = pc.replace_substring_regex(spaced, r"\s*(GMT|UTC|Z)?$", "")
    formats = [f"{date} {clock}".strip() for date in dates for clock in _CLOCKS]
    return _select("try_strptime(t, $1)", plain, formats)


def _matching(text: pa.Array, pattern: str) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(text, pattern), text, None)


def _select(expression: str, text: pa.Array, *parameters: object) -> Doubles:
    if text.null_count == len(text):
        return np.full(len(text), np.nan)
    with database() as connection:
        connection.register("times", pa.table({"t": text}))
        found = connection.sql(f"SELECT epoch({expression}) FROM times", params=parameters).to_arrow_table()
    return np.asarray(found.column(0), np.float64)
