"""What the rules and the reasons need to know of the whole log. None of it is about one learner."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from nextlesson.data.arrays import Bools
from nextlesson.data.assignments import Assignment
from nextlesson.data.attributes import SEPARATOR
from nextlesson.data.dislikes import poorly_rated
from nextlesson.data.histories import Histories
from nextlesson.data.log import Log
from nextlesson.data.progress import tracked_items
from nextlesson.data.training_log import TrainingLog
from nextlesson.models.base import MIN_PEOPLE
from nextlesson.pipeline.topics import topic_column


@dataclass(frozen=True)
class LogStatistics:
    is_taken: Bools  # by item
    is_tracked: Bools  # by item: the log records outcomes on it
    lately: float | None  # when the last tenth of the log began
    order_strength: float  # the share of steps that lead to the catalogue's next item, beyond chance
    groups: list[str | None]  # by token: the value as people write it, if enough active learners share it
    usage: pl.DataFrame  # see `USAGE_SCHEMA`
    assignments: Sequence[Assignment] = ()  # those that were inferred
    assigned: Mapping[str, int] = field(default_factory=dict)  # by course: how many learners were given it
    keeps_assigned: bool = False  # see `TrainingLog`
    poorly_rated: Sequence[int] = ()  # courses
    topic_column: str | None = None
    choice_count: int = 0  # events that the scorer learnt from
    step_count: int = 0  # and the first on their course among those

    @classmethod
    def of(cls, training: TrainingLog, learner_table: pl.DataFrame) -> Self:
        recorded, log = training.recorded, training.choices
        group, times = log.process_group, log.histories.events.times
        times = times[~np.isnan(times)]
        return cls(
            is_taken=recorded.is_taken,
            is_tracked=group.sum(tracked_items(recorded.histories, recorded.item_count).astype(np.int64)) > 0,
            lately=float(group.quantiles(times, 0.9)) if group.sum(len(times)) else None,
            order_strength=_order_strength(log),
            groups=_groups(log, learner_table) if log.schema.tokens else [],
            usage=training.usage,
            assignments=training.assignments,
            assigned=training.assigned_learners_by_id,
            keeps_assigned=training.keeps_assigned,
            poorly_rated=poorly_rated(training.by_course).tolist(),
            topic_column=topic_column(log),
            choice_count=int(group.sum(len(log.histories.events.items))),
            step_count=int(group.sum(len(log.steps.at))),
        )

    @cached_property
    def is_large_group(self) -> Bools:
        """By token. The last entry is for NONE."""
        return np.array([*(each is not None for each in self.groups), False])

    @classmethod
    def from_json(cls, fields: dict[str, Any], usage: pl.DataFrame) -> Self:
        parsed: dict[str, Any] = {name: np.array(fields[name], np.bool_) for name in ("is_taken", "is_tracked")}
        parsed["assignments"] = [Assignment(**each) for each in fields.get("assignments", ())]
        return cls(**(fields | parsed), usage=usage)

    def with_more(self, log: Histories, item_count: int) -> Self:
        """For a catalogue that may have grown, and events since. The figures of the whole log stay."""
        taken, tracked = np.bincount(log.events.items, minlength=item_count) > 0, tracked_items(log, item_count)
        taken[: len(self.is_taken)] |= self.is_taken
        tracked[: len(self.is_tracked)] |= self.is_tracked
        return replace(self, is_taken=taken, is_tracked=tracked)

    def as_json(self) -> dict[str, Any]:
        """Without `usage`, which is a table."""
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__ if name != "usage"}
        flags = {"is_taken": self.is_taken.tolist(), "is_tracked": self.is_tracked.tolist()}
        return fields | flags | {"assignments": list(map(asdict, self.assignments))}


def _order_strength(log: Log) -> float:
    items, is_move = log.steps.items, log.steps.places[1:] > 0
    is_followed = (log.catalogue.listed_after[items[1:]] == items[:-1]) & is_move
    followed, moves = log.process_group.sum([is_followed.sum(), is_move.sum()])
    return max(0.0, float(followed / (moves + 20)) - 1 / max(1, log.item_count))


def _groups(log: Log, learner_table: pl.DataFrame) -> list[str | None]:
    schema, tokens = log.schema, log.learners.attributes.tokens[log.histories.lengths > 0]
    sizes = log.process_group.sum(np.bincount(tokens[tokens >= 0], minlength=len(schema.tokens)))
    written = {
        (each.name, value.strip().casefold()): value.strip()
        for each in schema.categories
        for cell in learner_table[each.name].drop_nulls().unique().sort()
        for value in cell.split(SEPARATOR)
    }
    return [
        written.get(pair, pair[1]) if size >= MIN_PEOPLE else None
        for pair, size in zip(schema.tokens, sizes, strict=True)
    ]
