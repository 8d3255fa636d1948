"""From what a caller names (learners, histories, attributes, items) to the pipeline's arguments."""

import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from nextlesson.data.arrays import Ints
from nextlesson.data.attributes import AttributeRows
from nextlesson.data.event_types import EVENT_TYPES
from nextlesson.data.log import Queries
from nextlesson.data.progress import FAILED, SUSPENDED, WITHDRAWN, progress_of
from nextlesson.errors import InputError
from nextlesson.pipeline.artifact import ModelArtifact
from nextlesson.pipeline.filter import matching
from nextlesson.pipeline.ids import Id, as_id, as_ids, cell_of, cells_of
from nextlesson.pipeline.learners import LearnerBatch, LearnerRecords, LearnerSource
from nextlesson.pipeline.request import Request

logger = logging.getLogger(__name__)
Cells = Mapping[str, object] | None


class QueryBuilder:
    def __init__(self, artifact: ModelArtifact, source: LearnerSource, trusts_attributes: bool = True) -> None:
        self._artifact, self._source, self._trusts_attributes = artifact, source, trusts_attributes
        self._index, self._catalogue, self._rules = artifact.index, artifact.index.catalogue, artifact.index.rules

    def learners(self, ids: Sequence[str]) -> LearnerBatch:
        return self.encoded(self._source.load(ids))

    def learner(self, learner: Id | None, history: Iterable[Id] = (), attributes: Cells = None) -> LearnerBatch:
        """A batch of one: what is stored on `learner`, with a further history and other attributes."""
        records = self._source.load(["" if learner is None else as_id(learner, "learner")])
        stated = records
        if attributes:
            [stored] = rows.to_dicts() if isinstance(rows := records.attributes, pl.DataFrame) else rows
            stated = records._replace(attributes=[{**stored, **self._cells(attributes)}])
        batch = self.encoded(stated, None if self._trusts_attributes else records.attributes)
        return self.having_finished(batch, self.numbers(history, "history"))

    def encoded(self, records: LearnerRecords, for_audiences: AttributeRows | None = None) -> LearnerBatch:
        """Audiences go by the records' own attributes, unless others are given."""
        queries = Queries(records.histories, self._artifact.scorer.schema.encode(records.attributes))
        audiences = self._rules.audiences.encode(records.attributes if for_audiences is None else for_audiences)
        return LearnerBatch(self._index.choices(queries), records.histories, audiences.tokens, records.preferences)

    def having_finished(self, learner: LearnerBatch, items: Ints) -> LearnerBatch:
        """Each item is added as completed where that matters, and else as viewed, like the log's own events."""
        if not len(items):
            return learner
        history = learner.recorded
        is_undone = np.isin(progress_of(history, len(self._catalogue))[items], (FAILED, SUSPENDED, WITHDRAWN))
        types = np.where(
            self._rules.is_tracked[items] | is_undone, EVENT_TYPES.index("complete"), EVENT_TYPES.index("view")
        )
        history = history.followed_by(items, types, self._artifact.weights)
        return replace(
            learner, queries=self._index.choices(Queries(history, learner.queries.attributes)), recorded=history
        )

    def request(
        self, k: int, only: Iterable[Id] | None = None, exclude: Iterable[Id] = (), where: Cells = None,
        interests: str | None = None, variety: float = 0,
    ) -> Request:  # fmt: skip
        """Excluding one run excludes its course. `only` takes runs, or a course by its `run_of`."""
        excluded = np.zeros(len(self._catalogue), np.bool_)
        excluded[self.numbers(exclude, "exclude")] = True
        excluded = self._index.courses.in_any_run(excluded)
        if only is not None:
            is_named, courses = np.zeros(len(excluded), np.bool_), self._index.courses
            is_named[self.numbers(named := as_ids(only, "only"), "only")] = True
            for course in filter(courses.aliases.__contains__, named):
                is_named[courses.runs_of(self.number(course))] = True
            excluded = excluded | ~is_named
        if where:
            excluded |= ~matching(self._catalogue, {name: cells_of(wanted) for name, wanted in where.items()})
        return Request(k, self._catalogue.unavailable(time.time()), excluded, interests, variety)

    def number(self, item: Id, role: str = "item") -> int:
        if (number := self._index.number_of(as_id(item, role))) is None:
            raise InputError(f"The model has no item {as_id(item, role)!r}. Give an item's id, not its title.")
        return number

    def numbers(self, items: Iterable[Id], role: str) -> Ints:
        found = [(item, self._index.number_of(item)) for item in as_ids(items, role)]
        if unknown := [item for item, number in found if number is None]:
            logger.warning("Left out of %s, because the model has no such item: %s.", role, ", ".join(unknown[:8]))
        return np.array([number for _, number in found if number is not None], np.int32)

    def _cells(self, attributes: Mapping[str, object]) -> dict[str, str]:
        cells = {str(name).strip().casefold(): cell_of(value) for name, value in attributes.items()}
        known = [*self._artifact.learner_table.columns[1:], *(each.name for each in self._rules.audiences.attributes)]
        if unknown := sorted(cells.keys() - set(known)):
            logger.warning(
                "Left out the attribute %s. The model has: %s.", ", ".join(unknown), ", ".join(known) or "none"
            )
        return cells
