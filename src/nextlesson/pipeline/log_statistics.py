"""What the rules and the reasons need to know of the whole log. None of it is about one learner."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from nextlesson.data.arrays import Bools
from nextlesson.data.attributes import SEPARATOR, AttributeSchema
from nextlesson.data.catalogue import Catalogue
from nextlesson.data.histories import Histories
from nextlesson.data.process_group import SINGLE_PROCESS, ProcessGroup
from nextlesson.data.progress import tracked_items
from nextlesson.models.base import MIN_PEOPLE


@dataclass(frozen=True)
class LogStatistics:
    is_taken: Bools  # by item
    is_tracked: Bools  # by item: the log records outcomes on it
    lately: float | None  # when the last tenth of the log began
    order_strength: float  # the share of steps that go on to the catalogue's next item, beyond chance
    groups: list[str | None]  # by token: the value as people write it, if enough active learners share it

    @classmethod
    def of(
        cls,
        log: Histories,
        catalogue: Catalogue,
        schema: AttributeSchema,
        learner_table: pl.DataFrame,
        process_group: ProcessGroup = SINGLE_PROCESS,
    ) -> Self:
        times = log.events.times[~np.isnan(log.events.times)]
        return cls(
            is_taken=process_group.sum(np.bincount(log.events.items, minlength=len(catalogue))) > 0,
            is_tracked=process_group.sum(tracked_items(log, len(catalogue)).astype(np.int64)) > 0,
            lately=float(process_group.quantiles(times, 0.9)) if process_group.sum(len(times)) else None,
            order_strength=_order_strength(log, catalogue, process_group),
            groups=_groups(schema, learner_table, log.lengths > 0, process_group) if schema.tokens else [],
        )

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        flags: dict[str, Any] = {name: np.array(fields[name], np.bool_) for name in ("is_taken", "is_tracked")}
        return cls(**(fields | flags))

    def with_more(self, log: Histories, item_count: int) -> Self:
        """For a catalogue that may have grown, and events since. The figures of the whole log stay."""
        taken, tracked = np.bincount(log.events.items, minlength=item_count) > 0, tracked_items(log, item_count)
        taken[: len(self.is_taken)] |= self.is_taken
        tracked[: len(self.is_tracked)] |= self.is_tracked
        return replace(self, is_taken=taken, is_tracked=tracked)

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"is_taken": self.is_taken.tolist(), "is_tracked": self.is_tracked.tolist()}


def _order_strength(log: Histories, catalogue: Catalogue, process_group: ProcessGroup) -> float:
    rows, at = log.first_touches()
    items, is_step = log.events.items[at], np.diff(rows) == 0
    followed, steps = process_group.sum(
        [((catalogue.listed_after[items[1:]] == items[:-1]) & is_step).sum(), is_step.sum()]
    )
    return max(0.0, float(followed / (steps + 20)) - 1 / max(1, len(catalogue)))


def _groups(
    schema: AttributeSchema, learner_table: pl.DataFrame, is_active: Bools, process_group: ProcessGroup
) -> list[str | None]:
    tokens = schema.encode(learner_table.filter(is_active)).tokens
    sizes = process_group.sum(np.bincount(tokens[tokens >= 0], minlength=len(schema.tokens)))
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
