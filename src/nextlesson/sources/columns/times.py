"""Times in any usual spelling, as Unix seconds."""

import time
from dataclasses import replace

import polars as pl

from nextlesson.errors import InputError, Option
from nextlesson.sources.io.tables import on_all_cores
from nextlesson.sources.options import DateOrder, Options

ADVICE = "Write times as ISO 8601, like 2026-03-31 09:30, or as Unix seconds."
_EXCEL_EPOCH_DAYS, _DAY = 25_569, 86_400
# The starts of the months' names in English, French, German, Spanish, Portuguese, Italian and Catalan.
_MONTHS = (
    "jan ene gen jän", "feb fév fev", "mar mär mrz", "apr avr abr", "may mai mag", "jun juin giu",
    "jul juil lug", "aug aoû aou ago", "sep set", "oct okt out ott", "nov", "dec déc dez dic des",
)  # fmt: skip
_MONTH_OF = {start: str(number) for number, starts in enumerate(_MONTHS, 1) for start in starts.split()}
_DATE_TEXT = (
    r"^(?<a>[0-9]{1,4}|\p{L}{3,})(?:st|nd|rd|th|er)?(?<gap>[./ -]) *(?:de )?"
    r"(?<b>[0-9]{1,2}|\p{L}{3,})(?:st|nd|rd|th)?[.,/ -]+(?:de )?(?<c>[0-9]{4}|[0-9]{1,2})"
    r"(?:(?:t|[, ]+(?:(?:at|às|à|um|-) )?)(?<hour>[0-9]{1,2})[:.h](?<minute>[0-9]{2})"
    r"(?::(?<second>[0-9]{2}(?:[.,][0-9]+)?))? ?(?<half>[ap])?(?:\.? ?m\.?)?)?"
    r" ?(?<zone>[a-z]{1,4})?(?:(?<sign>[+-])(?<hours>[0-9]{1,2}):?(?<minutes>[0-9]{2})?)?$"
)
_RUN_TOGETHER = r"^([0-3]?\d)([0-3]\d)(20[0-9]\d)$"  # 31032026
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2}
_ZONES |= {"edt": -4, "est": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |^\p{L}[\p{L}-]+\.?, "


def read_times(values: pl.Series, source: str, options: Options, *, is_sorted: bool = False) -> pl.Series:
    """Null for what is blank or cannot be read. With `is_sorted`, the rows' order may settle day against month."""
    if isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone:
        return _unix(values)
    if values.dtype in (pl.Datetime, pl.Date):
        return _local_to_unix(_unix(values), options.timezone)
    if values.dtype.is_numeric():
        return _from_numbers(values.cast(pl.Float64), options.timezone)
    text = values.cast(pl.String)
    first = text.drop_nulls().head(1)
    if first.str.contains(_RUN_TOGETHER).any() and text.str.contains(_RUN_TOGETHER).all():
        return read_times(text.str.replace(_RUN_TOGETHER, "$1/$2/$3"), source, options)
    if first.cast(pl.Float64, strict=False).count():
        seconds = _from_numbers(on_all_cores(text, pl.first().cast(pl.Float64, strict=False)), options.timezone)
    elif first.str.contains(r"^\d{4}-\d\d-\d\dT.*(Z|[+-]\d\d:\d\d)$").any():
        seconds = _unix(on_all_cores(text, pl.first().str.to_datetime("%+", time_unit="us", strict=False, cache=False)))
    else:
        seconds = pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
    if seconds.null_count() == text.null_count():
        return seconds

    rest = text.filter(seconds.is_null()).drop_nulls().unique(maintain_order=True)
    numbers = _from_numbers(rest.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False), options.timezone)
    found = _from_text(rest, source, options, is_sorted).fill_null(numbers)
    return seconds.fill_null(text.replace_strict(rest, found, default=None, return_dtype=pl.Float64))


def platform_times(values: pl.Series, source: str, timezone: str = "UTC") -> pl.Series:
    """For formats that write the year first."""
    return read_times(values, source, Options(dates="day-first", timezone=timezone))


def _from_numbers(numbers: pl.Series, timezone: str) -> pl.Series:
    if not numbers.is_finite().all():
        numbers = numbers.set(~numbers.is_finite().fill_null(True), None)
    is_zero = numbers == 0  # often stands for "no date": it must not decide what the others are
    dated = numbers.filter(~is_zero) if is_zero.any() else numbers
    lowest, highest = (float(end) if isinstance(end, float) else 0.0 for end in (dated.min(), dated.max()))
    if lowest > 20_000 and highest < 80_000:  # Excel's days, from 1954 to 2119
        return _local_to_unix(((numbers - _EXCEL_EPOCH_DAYS) * _DAY).round(), timezone)
    for zeros, spelling in ((1, "%Y%m%d"), (10**6, "%Y%m%d%H%M%S")):
        if lowest > 19_000_000 * zeros and highest < 21_000_000 * zeros:
            dates = numbers.cast(pl.Int64).cast(pl.String).str.to_datetime(spelling, time_unit="us", strict=False)
            if dates.count() > dated.count() / 2:
                return _local_to_unix(_unix(dates), timezone).set(is_zero.fill_null(False), 0)
    # No log reaches the year 5000, so larger numbers count milli-, micro- or nanoseconds.
    for _ in range(3 if highest > 1e11 else 0):
        numbers = (numbers // 1000 + numbers % 1000 / 1000).zip_with(numbers > 1e11, numbers)
    return numbers if highest < 1e11 and lowest > -1e10 else numbers.set((numbers > 1e11) | (numbers < -1e10), None)


def _from_text(text: pl.Series, source: str, options: Options, is_sorted: bool) -> pl.Series:
    tidy = pl.col("text").str.to_lowercase().str.replace_all(r"\s{2,}|[^\S ]", " ").str.replace(_WEEKDAY, "")
    parts = text.to_frame("text").lazy().with_columns(parts=tidy.str.extract_groups(_DATE_TEXT)).unnest("parts")
    a, b = pl.col("a"), pl.col("b")
    numbered = parts.with_columns(
        *(each.cast(pl.Int32, strict=False).fill_null(_month(each)) for each in (a, b)),
        pl.col("c", "hour", "minute", "hours", "minutes").cast(pl.Int32),
        pl.col("second").str.replace(",", ".", literal=True).cast(pl.Float64),
        order=pl.when(a.str.contains(r"^[0-9]{4}")).then(pl.lit("year-first"))
        .when(a.str.contains(r"^\p{L}")).then(pl.lit("month-first"))
        .when(b.str.contains(r"^\p{L}")).then(pl.lit("day-first")),
    ).collect(engine="streaming")  # fmt: skip
    order = options.dates or _date_order(numbered, source, options, is_sorted)
    seconds = _seconds(numbered, replace(options, dates=order))
    is_doubtful = numbered["order"].is_null() & (numbered["c"] < 100) & (seconds > time.time() + 2 * 366 * _DAY)
    if is_doubtful.any() and not options.dates:
        raise InputError(
            f"{source}: {text.filter(is_doubtful)[0]!r} lies years ahead if its year comes last. "
            "Write years in four digits, or confirm the order with ",
            Option("dates"),
            ".",
        )
    return seconds


def _month(name: pl.Expr) -> pl.Expr:
    by_length = (name.str.head(length).replace_strict(_MONTH_OF, default=None) for length in (4, 3))
    return pl.coalesce(by_length).cast(pl.Int32)


def _date_order(parts: pl.DataFrame, source: str, options: Options, is_sorted: bool) -> DateOrder:
    """Decided once for the whole file, never by the row."""
    ambiguous = parts.filter(pl.col("order").is_null(), pl.col("a") != pl.col("b"), pl.min_horizontal("a", "b") <= 12)
    day_first, month_first = (ambiguous.filter(pl.col(place).is_between(13, 31))["text"] for place in "ab")
    if len(day_first) and len(month_first):
        raise InputError(
            f"{source} has both day-first dates ({day_first[0]!r}) and month-first ones ({month_first[0]!r}). "
            "Export it again, without saving it from a spreadsheet."
        )
    if len(month_first):
        return "month-first"
    if len(day_first) or (ambiguous["gap"] == ".").all():  # no country writes the month first with dots
        return "day-first"
    orders: tuple[DateOrder, ...] = ("day-first", "month-first")
    readings = {order: _seconds(parts, replace(options, dates=order)).drop_nulls() for order in orders if is_sorted}
    in_order = [order for order, times in readings.items() if times.is_sorted() or times.is_sorted(descending=True)]
    if len(in_order) == 1:
        return in_order[0]
    raise InputError(
        f"{source}: the day and the month cannot be told apart in dates such as {ambiguous['text'][0]!r}. "
        "Say which comes first, with ",
        Option("dates", orders),
        ".",
    )


def _seconds(parts: pl.DataFrame, options: Options) -> pl.Series:
    a, b, c, hour = map(pl.col, ("a", "b", "c", "hour"))
    order = pl.col("order").fill_null(pl.lit(options.dates))
    year = (
        pl.when(order == "year-first").then(a).when(c >= 100).then(c).when(c >= 70).then(c + 1900).otherwise(c + 2000)
    )
    month = pl.when(order == "month-first").then(a).otherwise(b)
    day = pl.when(order == "year-first").then(c).when(order == "month-first").then(b).otherwise(a)
    # Through text, because that gives null for a date that does not exist.
    date = (year * 10_000 + month * 100 + day).cast(pl.String).str.to_date("%Y%m%d", strict=False)
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "p")).fill_null(0)
    minute, second = pl.col("minute").fill_null(0), pl.col("second").fill_null(0)
    offset = (pl.col("hours") * 3600 + pl.col("minutes").fill_null(0) * 60) * (
        1 - 2 * (pl.col("sign") == "-").cast(pl.Int32)
    )
    zone = pl.col("zone").replace_strict(_ZONES, default=None, return_dtype=pl.Int32)
    found = parts.select(
        local=pl.when(
            hour <= 24, minute < 60, second < 61, day < 32, pl.col("zone").is_null() | zone.is_not_null()
        ).then(date.dt.epoch("s") + hour * 3600 + minute * 60 + second),
        offset=offset.fill_null(3600 * zone),
    )
    return (found["local"] - found["offset"]).fill_null(_local_to_unix(found["local"], options.timezone))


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
