"""Putting events, items and learners together."""

import logging
from collections.abc import Collection, Mapping, Sequence

import polars as pl

from nextlesson.data.dataset import Dataset
from nextlesson.data.event_types import event_weights
from nextlesson.errors import InputError
from nextlesson.sources.plain import events_of, items_of, learners_of
from nextlesson.sources.tables import Source, open_table

logger = logging.getLogger(__name__)


def read(
    events: "Source | Sequence[Source]",
    *,
    items: "Source | None" = None,
    learners: "Source | None" = None,
    weights: Mapping[str, float] | None = None,
    use_attributes: Collection[str] = (),
) -> Dataset:
    """Read a log, with its catalogue and its learners' attributes if there are any.

    Each source is a path to a CSV (also gzipped) or Parquet file, or a polars or pandas frame. `weights` changes
    the weights of event types. `use_attributes` names sensitive columns that may be used all the same.
    """
    return Dataset(
        events=read_events(events, may_be_empty=False),
        items=None if items is None else items_of(open_table(items, "items")),
        learners=None if learners is None else learners_of(open_table(learners, "learners"), use_attributes),
        weights=event_weights(weights),
    )


def read_events(sources: "Source | Sequence[Source]", *, may_be_empty: bool = True) -> pl.DataFrame:
    """Events from one source or several, oldest first. At equal times, or with none, row order decides."""
    several = sources if isinstance(sources, Sequence) and not isinstance(sources, str) else [sources]
    if not several:
        raise InputError("Give at least one file of events.")
    tables = [open_table(source, "events") for source in several]
    events = pl.concat(map(events_of, tables))
    if events.is_empty() and not may_be_empty:
        raise InputError(f"{tables[0].name} has a header and no events. Export a longer period.")
    if events["id"].count():
        events = events.filter(pl.col("id").is_null() | pl.struct(pl.all()).is_first_distinct())
    time = pl.col("time")
    if 0 < (untimed := events["time"].null_count()) < len(events):
        logger.warning("%s events have no time; each is placed by its row among its learner's events.", f"{untimed:,}")
        events = events.with_columns(time.forward_fill().backward_fill().over("learner").fill_null(time.min()))
    return events.drop("id").sort(time, maintain_order=True)


def read_learner_ids(source: "Source") -> pl.Series:
    table = open_table(source, "learners")
    table.require("learner")
    return table.ids("learner")
