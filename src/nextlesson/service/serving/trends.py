"""What has been chosen since a model was trained."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nextlesson.data.arrays import Floats
from nextlesson.data.assignments import Assignment
from nextlesson.data.bulk_enrolments import later_assignments
from nextlesson.data.dataset import positions
from nextlesson.data.event_types import EventType, event_weights
from nextlesson.data.histories import Histories
from nextlesson.data.log import RecentSteps, Steps
from nextlesson.days import DAY
from nextlesson.models.signals.starters import FIRST_ITEMS
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.sources.import_buffer import UNCOMPLETE, ActivityType
from nextlesson.store import reading
from nextlesson.store.database import Store
from nextlesson.store.events import TYPES

MAX_STEPS = 50_000
_SCHEMA = pl.Schema(
    {"learner": pl.UInt64(), "item": pl.String(), "time": pl.Float64(), "type": EventType, "is_newcomer": pl.Boolean()}
)


@dataclass(frozen=True)
class RecentChoices:
    """Learners' first events on courses, by number, without what was assigned to them."""

    steps: pl.DataFrame

    def counts(self, item_count: int) -> Floats:
        """By course, how many learners."""
        return np.bincount(self.steps["item"].to_numpy(), minlength=item_count).astype(np.float32)

    def as_steps(self, item_count: int, trained_steps: int, trained_until: float | None) -> RecentSteps | None:
        """The steps on the first `item_count` courses. An old export that was imported late is no trend."""
        steps = self.steps.filter(pl.col("item") < item_count, pl.col("time") >= (trained_until or 0) - DAY)
        if (steps := steps.sort("time", maintain_order=True)).is_empty():
            return None
        earlier = pl.when("is_newcomer").then(0).otherwise(FIRST_ITEMS)  # at least; the store is not asked how many
        counted = steps.select(
            rows=pl.col("learner").rank("dense").cast(pl.Int64),
            at=pl.int_range(pl.len()),
            items=pl.col("item").cast(pl.Int32),
            places=earlier + pl.int_range(pl.len()).over("learner"),
            lengths=earlier + pl.len().over("learner"),
            ages=pl.int_range(pl.len()).reverse() / trained_steps,
        )
        columns: dict[str, Any] = {each.name: each.to_numpy() for each in counted}
        return RecentSteps(Steps(**columns), steps["time"].to_numpy(), len(steps) / trained_steps)


class Trends:
    """The newest first touches after `trained_seq`. No learner's id is kept."""

    def __init__(self, store: Store, trained_seq: int) -> None:
        self._store, self._trained_seq = store, trained_seq
        self._seq, self._steps = trained_seq, _SCHEMA.to_frame()

    def follow(self, last_seq: int, index: CatalogueIndex) -> None:
        if last_seq <= self._seq:
            return
        found = pl.concat(reading.chunks(self._store, max(self._seq, last_seq - MAX_STEPS), last_seq))
        found = found.with_columns(pl.Series("type", TYPES, ActivityType).gather(found["type"]))
        found = self._without_earlier_assignments(found.filter(~pl.col("type").is_in(["withdraw", UNCOMPLETE])), index)
        newcomers = reading.are_new_since(self._store, found["learner"].unique().to_list(), self._trained_seq)
        learner, when = pl.col("learner"), pl.col("time").clip(upper_bound=time.time())
        added = found.select(
            learner.hash(), "item", when, pl.col("type").cast(EventType), is_newcomer=learner.is_in(newcomers)
        )
        self._steps = _first_of_each(pl.concat([self._steps, added], rechunk=True)).tail(MAX_STEPS)
        self._seq = last_seq

    def assignments(self, index: CatalogueIndex, trained_learners: int) -> list[Assignment]:
        """The bulk enrolments among these steps."""
        steps = self._on_courses(index).filter(pl.col("type") != "assign")
        learner_count = trained_learners + steps.filter("is_newcomer")["learner"].n_unique()
        return later_assignments(steps, index.catalogue.ids, learner_count, index.statistics.step_count + len(steps))

    def choices(self, index: CatalogueIndex) -> RecentChoices:
        steps = self._on_courses(index)
        items, times, types = (each.to_numpy() for each in (steps["item"], steps["time"], steps["type"].to_physical()))
        singly = Histories.of(np.ones(len(steps), np.int64), items, times, types, np.zeros(len(steps)), event_weights())
        return RecentChoices(steps.filter(index.choices.are_surely_kept(singly)))

    def _on_courses(self, index: CatalogueIndex) -> pl.DataFrame:
        steps = self._steps.with_columns(item=positions(self._steps["item"], index.catalogue.ids)).drop_nulls("item")
        steps = steps.with_columns(item=index.courses.of_item[steps["item"].to_numpy()])
        return _first_of_each(steps) if index.courses.has_runs else steps

    def _without_earlier_assignments(self, events: pl.DataFrame, index: CatalogueIndex) -> pl.DataFrame:
        """Working through a course that was assigned before training is no new choice."""
        is_assigned = index.courses.in_any_run(index.is_assigned)
        assigned, courses = index.catalogue.ids.filter(is_assigned), index.courses.of_item[is_assigned]
        if (doubtful := events.filter(pl.col("item").is_in(assigned.implode()))).is_empty():
            return events
        earlier = reading.touched_by(self._store, doubtful["learner"], assigned, self._trained_seq)
        pair = "learner", pl.col("item").replace_strict(assigned, courses, default=None)
        return events.join(earlier, left_on=pair, right_on=pair, how="anti", maintain_order="left")


def _first_of_each(steps: pl.DataFrame) -> pl.DataFrame:
    """Of each learner's events on an item. A later dislike takes back that it was a choice."""
    kind = pl.col("type")
    if (steps["type"] == "dislike").any():
        is_disliked = (kind == "dislike").any().over("learner", "item")
        steps = steps.with_columns(type=pl.when(is_disliked).then(pl.lit("dislike", EventType)).otherwise(kind))
    return steps.unique(["learner", "item"], keep="first", maintain_order=True)
