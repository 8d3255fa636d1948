"""Putting events in order where their times alone would put a later status first."""

import logging
import time
from collections.abc import Sequence

import polars as pl

from nextlesson.data.import_report import FileReport
from nextlesson.plurals import counted

logger = logging.getLogger(__name__)
CLOCK_LEEWAY = 300  # seconds by which a sender's clock may be ahead
# By type, the types that would undo it if they came after it.
UNDONE_BY = {"complete": ("fail",), "withdraw": ("enrol", "assign", "start")}
_time, _type, _PAIR = pl.col("time"), pl.col("type"), ("learner", "item")


def in_time_order(events: pl.DataFrame) -> pl.DataFrame:
    """Sort by time. Row order breaks ties, and places the events that have no time."""
    untimed = events["time"].null_count()
    if untimed == len(events):
        return events
    if untimed:
        logger.warning("%s events have no time; each is placed by its row among its learner's events.", f"{untimed:,}")
        events = events.with_columns(_time.forward_fill().backward_fill().over("learner").fill_null(_time.min()))
    return events if events["time"].is_sorted() else events.sort(_time, maintain_order=True)


def without_future_times(events: pl.DataFrame) -> pl.DataFrame:
    """Nothing has happened in the future, so such a time becomes the last real one."""
    is_ahead = _time > (now := time.time()) + CLOCK_LEEWAY
    if not (count := events.select(is_ahead.sum()).item()):
        return events
    logger.warning("%s dated in the future now stand at the end of the log.", counted(count, "event"))
    return events.with_columns(_time.clip(upper_bound=_time.filter(~is_ahead).max().fill_null(now)))


def with_dates_after_times(events: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """A completion or withdrawal that has only a date comes after that day's failures, or enrolments and starts.

    It takes and gives events in time order. A bare date was read as midnight, in `timezone` or in UTC.
    """
    kinds = set(events["type"].unique())
    for kind, undoing in UNDONE_BY.items():
        if kind not in kinds or kinds.isdisjoint(undoing):
            continue
        local = (_time * 1e3).cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(timezone)
        is_date = (_time % 86_400 == 0) | (local.dt.time() == pl.time(0))
        rows = events.select(*_PAIR, "time", "type").with_row_index("row")
        pairs = rows.filter(_type == kind).filter(is_date).join(rows.filter(_type.is_in(undoing)), on=_PAIR)
        moved = pairs.filter((pl.col("time_right") - _time).is_between(0, 86_400, closed="none"))
        if len(moved := moved.group_by("row").agg(pl.col("time_right").max() + 0.001)):
            times = events["time"].clone().scatter(moved["row"], moved["time_right"])
            events = events.with_columns(times).sort("time", maintain_order=True)
    return events


def oldest_file_first(rows: pl.DataFrame, files: Sequence[FileReport]) -> pl.DataFrame:
    """Exports repeat an enrolment with its newest status, so at equal times the later export must come last.

    The later export is the one with the later last event. If neither is, a completion wins, and a notice says so.
    """
    rows = rows.with_columns(file_end=_time.max().over("file"))
    same = [name for name in ("learner", "course", "resource", "time", "file_end") if name in rows.columns]
    outcomes = rows.with_row_index("row").filter(_type.is_in(["complete", "fail"])).unique([*same, "file"], keep="last")
    unclear = outcomes.filter(_type.n_unique().over(same) > 1)
    if len(unclear):
        names = " and ".join(files[number - 1].name for number in unclear["file"].unique().sort().head(2))
        logger.warning(
            "%s disagree on whether %s was completed or failed, and their dates do not show which file is later. "
            "The completion counts. To choose, import them one at a time, the older first.",
            names,
            counted(unclear.select(same).n_unique(), "enrolment"),
        )
    wins = pl.int_range(pl.len()).is_in(unclear.filter(_type == "complete")["row"].cast(pl.Int64).implode())
    return rows.sort("file_end", wins, maintain_order=True).drop("file_end")
