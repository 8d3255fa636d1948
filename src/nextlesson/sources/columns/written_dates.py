"""Dates that are not ISO 8601: reading their fields, and settling the order of day and month and the zone."""

import time
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import polars as pl

from nextlesson.errors import InputError, Option
from nextlesson.sources.columns.date_layouts import FIELDS, Layout, layout_of
from nextlesson.sources.options import DateOrder, Options

_TWO_YEARS = 2 * 366 * 86_400
_MAX_PATTERNS = 2_000  # dates with weekdays and month names have several hundred; free text has no end of them
# Others, such as CST, BST and IST, are used in several parts of the world.
_ZONES_WITH_ONE_MEANING = (
    "Z", "UT", "UTC", "GMT", "WET", "WEST", "CET", "CEST", "MEZ", "MESZ", "EET", "EEST", "EST", "EDT", "MST", "MDT",
    "PST", "PDT", "AKST", "AKDT", "HST", "BRT", "SAST", "SGT", "HKT", "JST", "KST", "AWST", "AEST", "AEDT",
    "NZST", "NZDT",
)  # fmt: skip
_LAYOUT_SCHEMA = pl.Schema(
    {"pattern": pl.String, "named_month": pl.Int64, "offset_sign": pl.Int64, "zone_offset": pl.Float64}
    | dict.fromkeys(("is_ambiguous", "has_dots", "is_pm"), pl.Boolean)
    | {f"{field}_{part}": pl.Int32 for field in FIELDS for part in ("start", "length")}
)


def read_written(text: pl.Series, source: str, options: Options, is_sorted: bool) -> tuple[pl.Series, pl.Series]:
    """The local time as seconds since 1970, and its offset from UTC where the cell gives one."""
    fields = _fields(text, source, options.timezone)
    local = _local_seconds(fields, options.dates or _date_order(fields, source, is_sorted))
    is_doubtful = fields["is_ambiguous"] & (fields["year"] < 100) & (local > time.time() + _TWO_YEARS)
    if is_doubtful.any() and not options.dates:
        raise InputError(
            f"{source}: {text.filter(is_doubtful)[0]!r} lies years ahead if its year comes last. "
            "Write years in four digits, or confirm the order with ",
            Option("dates"),
            ".",
        )
    return local, fields["offset"]


def _fields(text: pl.Series, source: str, timezone: str) -> pl.DataFrame:
    """Each cell's numbers, cut out by the layout of its pattern."""
    cells = (
        text.to_frame("text")
        .lazy()
        .with_columns(pl.col("text").str.normalize("NFKC"))  # full-width digits and unusual spaces
        .with_columns(pattern=pl.col("text").str.replace_many(list("123456789"), ["0"]))
        .collect(engine="streaming")
    )
    patterns = cells.group_by("pattern", maintain_order=True).agg(pl.len(), pl.first("text"))
    commonest = patterns.sort("len", descending=True, maintain_order=True).head(_MAX_PATTERNS)
    layouts = [
        _as_row(pattern, layout) | {"zone_offset": _zone_offset(layout, timezone, f"{source}: {example!r}")}
        for pattern, _, example in commonest.iter_rows()
        if (layout := layout_of(pattern))
    ]
    cut = {field: pl.col("text").str.slice(pl.col(f"{field}_start"), pl.col(f"{field}_length")) for field in FIELDS}
    fraction = cut.pop("fraction").str.replace(",", ".", literal=True).cast(pl.Float64)
    number = {field: digits.cast(pl.Int64) for field, digits in cut.items()}
    offset = pl.col("offset_sign") * (3600 * number["offset_hours"] + 60 * number["offset_minutes"].fill_null(0))
    return (
        cells.lazy()
        .join(pl.LazyFrame(layouts, _LAYOUT_SCHEMA), on="pattern", how="left", maintain_order="left")
        .select(
            *("text", "is_ambiguous", "has_dots"),
            year=number["year"],
            month=number["month"].fill_null(pl.col("named_month")),
            day=number["day"],
            hour=pl.coalesce(number["hour"] % 12 + 12 * pl.col("is_pm"), number["hour"], 0),
            minute=number["minute"].fill_null(0),
            second=number["second"].fill_null(0) + fraction.fill_null(0),
            offset=pl.coalesce(offset, "zone_offset"),
        )
        .collect(engine="streaming")
    )


def _as_row(pattern: str, layout: Layout) -> dict[str, object]:
    row: dict[str, object] = {name: value for name, value in vars(layout).items() if name in _LAYOUT_SCHEMA}
    for field, (start, end) in layout.spans.items():
        row |= {f"{field}_start": start, f"{field}_length": end - start}
    return row | {"pattern": pattern, "has_dots": pattern.startswith(".", layout.spans["day"][1])}


def _zone_offset(layout: Layout, timezone: str, place: str) -> float | None:
    """What an abbreviation means in `timezone`, or else everywhere. None stands for the local time of `timezone`."""
    if layout.zone is None:
        return None
    name, own = layout.zone.upper(), _abbreviations(timezone)
    if name in own or name in _ZONES_WITH_ONE_MEANING:
        return own.get(name, layout.zone_offset)
    if not own:  # the time zone database has no abbreviations for many places, such as Asia/Dhaka
        return None
    raise InputError(
        f"{place} is in the zone {name}, which may mean several places and is not a name for {timezone}. "
        "Say which place is meant with ",
        Option("timezone"),
        ", or write offsets such as -06:00.",
    )


@cache
def _abbreviations(timezone: str) -> dict[str, float]:
    """Those of winter and summer in this century, each with its latest offset."""
    years = range(2000, datetime.now().year + 1)
    moments = (datetime(year, month, 1, tzinfo=ZoneInfo(timezone)) for year in years for month in (1, 7))
    offsets = {each.tzname() or "": (each.utcoffset() or timedelta()).total_seconds() for each in moments}
    return {name: offset for name, offset in offsets.items() if name.isalpha()}


def _date_order(fields: pl.DataFrame, source: str, is_sorted: bool) -> DateOrder:
    """Decided once for the whole column, never by the row."""
    ambiguous = fields.filter("is_ambiguous", pl.col("day") != pl.col("month"), pl.min_horizontal("day", "month") <= 12)
    day_first, month_first = (ambiguous.filter(pl.col(place).is_between(13, 31))["text"] for place in ("day", "month"))
    if len(day_first) and len(month_first):
        raise InputError(
            f"{source} has both day-first dates ({day_first[0]!r}) and month-first ones ({month_first[0]!r}). "
            "Export it again, without saving it from a spreadsheet."
        )
    if len(month_first):
        return "month-first"
    if len(day_first) or ambiguous["has_dots"].all():  # no country writes the month first with dots
        return "day-first"
    orders: tuple[DateOrder, ...] = ("day-first", "month-first")
    readings = {order: _local_seconds(fields, order).drop_nulls() for order in orders if is_sorted}
    in_order = [order for order, times in readings.items() if times.is_sorted() or times.is_sorted(descending=True)]
    if len(in_order) == 1:
        return in_order[0]
    raise InputError(
        f"{source}: the day and the month cannot be told apart in dates such as {ambiguous['text'][0]!r}. "
        "Say which comes first, with ",
        Option("dates", orders),
        ".",
    )


def _local_seconds(fields: pl.DataFrame, order: DateOrder) -> pl.Series:
    year, month, day, hour, minute, second = map(pl.col, ("year", "month", "day", "hour", "minute", "second"))
    if order == "month-first":
        month, day = (pl.when("is_ambiguous").then(one).otherwise(other) for one, other in ((day, month), (month, day)))
    year = pl.when(year >= 100).then(year).when(year >= 70).then(year + 1900).otherwise(year + 2000)
    # Through text, because that gives null for a date that does not exist.
    date = (year * 10_000 + month * 100 + day).cast(pl.String).str.to_date("%Y%m%d", strict=False)
    seconds = date.dt.epoch("s") + hour * 3600 + minute * 60 + second
    return fields.select(pl.when(hour <= 24, minute < 60, second < 61).then(seconds)).to_series()
