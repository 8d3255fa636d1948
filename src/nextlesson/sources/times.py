"""A column of times as Unix seconds."""

import polars as pl

from nextlesson.sources.tables import Table

_ISO_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M%#z", "%Y-%m-%dT%H:%M", "%Y-%m-%d")


def read_times(table: Table, column: str) -> pl.Series:
    """Null where a cell is blank. A time with no zone is taken as UTC."""
    values = table.frame[column]
    if values.dtype in (pl.Datetime, pl.Date):
        return values.dt.epoch("us") / 1e6
    text = table.text(column)
    seconds = _from_numbers(text.cast(pl.Float64, strict=False))
    for spelling in _ISO_FORMATS:
        if seconds.null_count() > text.null_count():
            iso = text.str.replace(" ", "T", literal=True).str.replace(" ?UTC$", "Z")
            seconds = seconds.fill_null(
                iso.str.to_datetime(spelling, time_unit="us", strict=False).dt.epoch("us") / 1e6
            )
    if (is_unread := text.is_not_null() & ~seconds.is_finite().fill_null(False)).any():
        table.refuse(is_unread, column, "Write times as Unix seconds or as ISO 8601, like 2026-03-31T09:30:00Z.")
    return seconds


def _from_numbers(numbers: pl.Series) -> pl.Series:
    # No log reaches the year 5000, so larger numbers count milli-, micro- or nanoseconds.
    for _ in range(3):
        numbers = (numbers / 1000).zip_with(numbers.abs() > 1e11, numbers)
    return numbers
