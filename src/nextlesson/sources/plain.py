"""Plain tables of events, items and learners, with the product's own column names."""

import logging
from collections.abc import Collection

import polars as pl

from nextlesson.data.attributes import unusable_columns
from nextlesson.data.dataset import EVENT_SCHEMA
from nextlesson.data.event_types import EventType, event_type
from nextlesson.errors import InputError
from nextlesson.sources.tables import ROW, Table
from nextlesson.sources.times import read_times

logger = logging.getLogger(__name__)


def events_of(table: Table) -> pl.DataFrame:
    """The columns of `EVENT_SCHEMA`, and `id`, in the table's order."""
    table.require("learner", "item")
    present = table.frame.columns
    events = pl.DataFrame([table.ids("learner"), table.ids("item")]).with_columns(
        time=read_times(table, "time") if "time" in present else None,
        rating=_ratings(table) if "rating" in present else None,
        type=_types(table) if "type" in present else None,
        id=table.text("id") if "id" in present else pl.lit(None, pl.String),
    )
    implied = pl.when(pl.col("rating").is_null()).then(pl.lit("view")).otherwise(pl.lit("rate")).cast(EventType)
    return events.cast(EVENT_SCHEMA).with_columns(pl.col("type").fill_null(implied)).select(*EVENT_SCHEMA, "id")


def items_of(table: Table) -> pl.DataFrame:
    return _keyed(table, "item")


def learners_of(table: Table, asked_for: Collection[str] = ()) -> pl.DataFrame:
    """Only the columns that may be used as attributes."""
    learners = _keyed(table, "learner")
    wanted = {name.strip().casefold() for name in asked_for}
    if absent := sorted(wanted - set(learners.columns)):
        raise InputError(
            f"{table.name} has no attribute {absent[0]!r}. Its columns are: {', '.join(learners.columns)}."
        )
    unusable = unusable_columns(learners, wanted)
    for name, reason in unusable.items():
        logger.warning("%s: left out the column %r (%s).", table.name, name, reason)
    return learners.drop(unusable)


def _keyed(table: Table, key: str) -> pl.DataFrame:
    """A table of text with one row per id. Rows that repeat an id must agree."""
    table.require(key)
    others = [name for name in table.frame.columns if name not in (ROW, key)]
    frame = pl.DataFrame([table.ids(key), *map(table.text, others)])
    is_kept = frame.select(pl.struct(pl.all()).is_first_distinct()).to_series()
    if (is_conflict := is_kept & ~frame[key].is_first_distinct()).any():
        table.refuse(is_conflict, key, "An earlier row has that id with other values: keep one of them.")
    return frame.filter(is_kept)


def _ratings(table: Table) -> pl.Series:
    text = table.text("rating")
    ratings = text.cast(pl.Float32, strict=False)
    if (is_unread := text.is_not_null() & ~ratings.is_finite().fill_null(False)).any():
        table.refuse(is_unread, "rating", "Give a number, or leave the cell empty.")
    return ratings


def _types(table: Table) -> pl.Series:
    text = table.text("type")
    types = {spelling: event_type(spelling) for spelling in text.drop_nulls().unique().sort()}
    if unknown := [spelling for spelling, name in types.items() if name is None]:
        shown = ", ".join(repr(spelling[:40]) for spelling in unknown[:8]) + (", ..." if len(unknown) > 8 else "")
        count = text.is_in(unknown).sum()
        logger.warning("%s: %s events of an unknown type count as views: %s.", table.name, f"{count:,}", shown)
    known = {spelling: name or "view" for spelling, name in types.items()}
    return text.replace_strict(known, default=None, return_dtype=pl.String)
