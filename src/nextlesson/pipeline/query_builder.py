"""From what a caller names (learners, histories, attributes, items) to the arrays that the path takes."""

import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from nextlesson.data.arrays import Bools, Ints
from nextlesson.data.attributes import SEPARATOR
from nextlesson.data.dataset import positions
from nextlesson.data.event_types import EVENT_TYPES
from nextlesson.data.histories import Histories
from nextlesson.data.log import Queries
from nextlesson.data.progress import FAILED, WITHDRAWN, progress_of
from nextlesson.errors import InputError
from nextlesson.models.top_k import NONE, CandidateFilter
from nextlesson.pipeline.eligibility import LearnerBatch
from nextlesson.pipeline.filter import matching
from nextlesson.training.fit import ModelArtifact

logger = logging.getLogger(__name__)
Id = str | int
Cells = Mapping[str, object] | None


class QueryBuilder:
    def __init__(self, artifact: ModelArtifact) -> None:
        self._artifact, self._catalogue = artifact, artifact.index.catalogue

    def row(self, learner: Id | None) -> int:
        return NONE if learner is None else self._rows.get(_text(learner), NONE)

    def person(self, learner: Id | None, history: Iterable[Id] = (), attributes: Cells = None) -> LearnerBatch:
        histories, stored = self.stored(learner)
        person = self.people(histories, [stored | self._cells(attributes or {})])
        return self.having_finished(person, self.numbers(history, "history"))

    def stored(self, learner: Id | None) -> tuple[Histories, dict[str, str]]:
        """One history, and the attributes."""
        row = self.row(learner)
        cells = {} if row == NONE else self._artifact.learner_table.row(row, named=True)
        return self._artifact.log.select(np.array([row])), {name: cell or "" for name, cell in cells.items()}

    def people(self, histories: Histories, cells: Sequence[Mapping[str, str]]) -> LearnerBatch:
        queries = Queries(histories, self._artifact.scorer.schema.encode_few(cells))
        return LearnerBatch(queries, self._artifact.index.rules.audiences.encode_few(cells).tokens)

    def having_finished(self, person: LearnerBatch, items: Ints) -> LearnerBatch:
        """Each item is added as completed where that matters, and else as viewed, like the log's own events."""
        if not len(items):
            return person
        is_undone = np.isin(progress_of(person.queries.histories, len(self._catalogue))[items], (FAILED, WITHDRAWN))
        needs_outcome = self._artifact.index.rules.is_tracked[items] | is_undone
        types = np.where(needs_outcome, EVENT_TYPES.index("complete"), EVENT_TYPES.index("view"))
        histories = person.queries.histories.followed_by(items, types, self._artifact.weights)
        return LearnerBatch(Queries(histories, person.queries.attributes), person.segments)

    def everyone(self, learners: Iterable[Id] | None) -> tuple[pl.Series, LearnerBatch]:
        artifact = self._artifact
        learner_table, histories = artifact.learner_table, artifact.log
        if learners is not None:
            asked = pl.Series("learner", _texts(learners, "learners"), pl.String).unique(maintain_order=True)
            histories = histories.select(positions(asked, learner_table["learner"]).fill_null(NONE).to_numpy())
            learner_table = asked.to_frame().join(learner_table, on="learner", how="left", maintain_order="left")
        queries = Queries(histories, artifact.scorer.schema.encode(learner_table))
        return learner_table["learner"], LearnerBatch(queries, artifact.index.rules.segments(learner_table))

    def number(self, item: Id) -> int:
        if (number := self._catalogue.numbers.get(_text(item))) is None:
            raise InputError(f"The model has no item {_text(item)!r}. Give an item's id, not its title.")
        return number

    def numbers(self, items: Iterable[Id], role: str) -> Ints:
        ids = _texts(items, role)
        numbers = self._catalogue.numbers if ids else {}  # slow to build for a large catalogue
        if unknown := [item for item in ids if item not in numbers]:
            logger.warning("Left out of %s, because the model has no such item: %s.", role, ", ".join(unknown[:8]))
        return np.array([numbers[item] for item in ids if item in numbers], np.int32)

    def unavailable(self) -> Bools:
        return self._catalogue.unavailable(time.time())

    def unwanted(self, learner: Id | None) -> Bools:
        """What must not be offered to this learner, whatever they have taken."""
        return self.unavailable()

    def limits(
        self, learner: Id | None, only: Iterable[Id] | None = None, exclude: Iterable[Id] = (), where: Cells = None
    ) -> CandidateFilter:
        barred = self.unwanted(learner)
        if only is not None:
            barred |= ~np.isin(np.arange(len(barred)), self.numbers(only, "only"))
        if where:
            barred |= ~matching(self._catalogue, where)
        barred[self.numbers(exclude, "exclude")] = True
        return CandidateFilter(barred if barred.any() else None)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {learner: row for row, learner in enumerate(self._artifact.learner_table["learner"].to_list())}

    def _cells(self, attributes: Mapping[str, object]) -> dict[str, str]:
        cells = {str(name).strip().casefold(): cell_of(value) for name, value in attributes.items()}
        if not cells:
            return cells
        known = [
            *self._artifact.learner_table.columns[1:],
            *(each.name for each in self._artifact.index.rules.audiences.attributes),
        ]
        if unknown := sorted(cells.keys() - set(known)):
            logger.warning(
                "Left out the attribute %s. The model has: %s.", ", ".join(unknown), ", ".join(known) or "none"
            )
        return cells


def _text(value: object) -> str:
    """As a frame's cell would be read."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _texts(ids: Iterable[Id], role: str) -> list[str]:
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        raise InputError(f"{role} takes a list of ids. Write [{ids!r}].")
    return [_text(each) for each in ids]


def cell_of(value: object) -> str:
    if isinstance(value, list | tuple | set | frozenset):
        return SEPARATOR.join(map(_text, value))
    return "" if value is None else _text(value)
