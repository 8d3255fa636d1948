"""Times in any usual spelling, as Unix seconds."""

import logging
from collections.abc import Callable

import polars as pl

from nextlesson.days import DAY
from nextlesson.errors import InputError
from nextlesson.sources.columns.written_dates import read_written
from nextlesson.sources.io.tables import on_all_cores
from nextlesson.sources.options import Options

logger = logging.getLogger(__name__)
ADVICE = "Write times as ISO 8601, like 2026-03-31 09:30, or as Unix seconds."
_EXCEL_EPOCH_DAYS = 25_569
_RUN_TOGETHER = r"^([0-3]?\d)([0-3]\d)(20[0-9]\d)$"  # 31032026
_ISO_YEAR = r"^[0-9]{4}-"  # polars would put 14-03-26 in the year 14
_ISO_FORMATS = ("%+", "%F %T%.f%#z", "%F %T%.f", "%FT%T%.f", "%F %R", "%FT%R", "%F")


def read_times(values: pl.Series, source: str, options: Options, *, is_sorted: bool = False) -> pl.Series:
    """Null for what is blank or cannot be read. With `is_sorted`, the rows' order may settle day against month."""
    return _read(values, options.timezone, lambda text: _from_written(text, source, options, is_sorted))


def platform_times(values: pl.Series, source: str, timezone: str = "UTC") -> pl.Series:
    """For formats that write the year first. An ambiguous time is null, so that one record cannot stop a stream."""

    def unless_ambiguous(text: pl.Series) -> pl.Series:
        try:
            return _from_written(text, source, Options(timezone=timezone), is_sorted=False)
        except InputError:
            logger.warning("%s: times such as %r are ambiguous, and were not read. %s", source, text[0][:60], ADVICE)
            return _unread(text)

    return _read(values, timezone, unless_ambiguous)


def _read(values: pl.Series, timezone: str, from_written: Callable[[pl.Series], pl.Series]) -> pl.Series:
    if values.dtype in (pl.Datetime, pl.Date):
        return _from_moments(values, timezone)
    if values.dtype.is_numeric():
        return _from_numbers(values.cast(pl.Float64), timezone)
    text = values.cast(pl.String)
    first = text.drop_nulls().head(1)
    if first.str.contains(_RUN_TOGETHER).any() and text.str.contains(_RUN_TOGETHER).all():
        return _read(text.str.replace(_RUN_TOGETHER, "$1/$2/$3"), timezone, from_written)

    # Most columns are all like their first cell.
    if first.cast(pl.Float64, strict=False).count():
        seconds = _from_numbers(on_all_cores(text, pl.first().cast(pl.Float64, strict=False)), timezone)
    elif spelling := next((each for each in _ISO_FORMATS if _from_iso(first, each, "UTC").count()), None):
        seconds = _from_iso(text, spelling, timezone)
    else:
        seconds = _unread(text)
    if seconds.null_count() == text.null_count():
        return seconds

    rest = text.filter(seconds.is_null()).drop_nulls().unique(maintain_order=True)
    found = _from_numbers(rest.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False), timezone)
    for spelling in _ISO_FORMATS if rest.str.contains(_ISO_YEAR).any() else ():
        found = found.fill_null(_from_iso(rest, spelling, timezone))
    if len(places := found.is_null().arg_true()):
        found = found.scatter(places, from_written(rest.gather(places)))
    return seconds.fill_null(text.replace_strict(rest, found, default=None, return_dtype=pl.Float64))


def _unread(text: pl.Series) -> pl.Series:
    return pl.repeat(None, len(text), dtype=pl.Float64, eager=True)


def _from_moments(moments: pl.Series, timezone: str) -> pl.Series:
    has_zone = isinstance(moments.dtype, pl.Datetime) and moments.dtype.time_zone
    return _unix(moments) if has_zone else _local_to_unix(_unix(moments), timezone)


def _from_iso(text: pl.Series, spelling: str, timezone: str) -> pl.Series:
    with_full_year = pl.when(pl.first().str.contains(_ISO_YEAR)).then(pl.first())
    moments = on_all_cores(text, with_full_year.str.to_datetime(spelling, time_unit="us", strict=False, cache=False))
    return _from_moments(moments, timezone)


def _from_written(text: pl.Series, source: str, options: Options, is_sorted: bool) -> pl.Series:
    local, offset = read_written(text, source, options, is_sorted)
    return (local - offset).fill_null(_local_to_unix(local, options.timezone))


def _from_numbers(numbers: pl.Series, timezone: str) -> pl.Series:
    if not numbers.is_finite().all():
        numbers = numbers.set(~numbers.is_finite().fill_null(True), None)
    is_zero = numbers == 0  # often stands for "no date": it must not decide what the others are
    dated = numbers.filter(~is_zero) if is_zero.any() else numbers
    lowest, highest = (float(end) if isinstance(end, float) else 0.0 for end in (dated.min(), dated.max()))
    if lowest > 20_000 and highest < 80_000:  # Excel's days, from 1954 to 2119
        return _local_to_unix(((numbers - _EXCEL_EPOCH_DAYS) * DAY).round(), timezone)
    for zeros, spelling in ((1, "%Y%m%d"), (10**6, "%Y%m%d%H%M%S")):
        if lowest > 19_000_000 * zeros and highest < 21_000_000 * zeros:
            dates = numbers.cast(pl.Int64).cast(pl.String).str.to_datetime(spelling, time_unit="us", strict=False)
            if dates.count() > dated.count() / 2:
                return _local_to_unix(_unix(dates), timezone).set(is_zero.fill_null(False), 0)
    # No log reaches the year 5000, so larger numbers count milli-, micro- or nanoseconds.
    for _ in range(3 if highest > 1e11 else 0):
        numbers = (numbers // 1000 + numbers % 1000 / 1000).zip_with(numbers > 1e11, numbers)
    return numbers if highest < 1e11 and lowest > -1e10 else numbers.set((numbers > 1e11) | (numbers < -1e10), None)


def _local_to_unix(local: pl.Series, timezone: str) -> pl.Series:
    """Convert local times to Unix seconds. An hour that the clocks skipped is read as the next one."""
    if timezone == "UTC":
        return local

    def place(seconds: pl.Series) -> pl.Series:
        naive = (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        return _unix(naive.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null"))

    return place(local).fill_null(place(local + 3600))


def _unix(moments: pl.Series) -> pl.Series:
    """In two parts, because polars divides by multiplying, which would leave whole seconds slightly off."""
    microseconds = moments.dt.epoch("us")
    return microseconds // 1_000_000 + microseconds % 1_000_000 / 1e6
