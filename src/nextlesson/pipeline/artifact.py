"""Everything that training produces, and that a model file holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from nextlesson.data.arrays import NONE
from nextlesson.data.dataset import positions
from nextlesson.data.histories import Histories
from nextlesson.data.import_report import ABOUT_PEOPLE
from nextlesson.data.quality import Quality
from nextlesson.models.base import AnyScorer
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.learners import LearnerRecords


@dataclass(frozen=True)
class ModelArtifact:
    """It is also the `LearnerSource` for the learners that it holds."""

    name: str
    scorer: AnyScorer
    index: CatalogueIndex
    histories: Histories
    learner_table: pl.DataFrame  # the learners' ids and attributes, a row for each history
    weights: Mapping[str, float]
    reading: Mapping[str, Any]  # the options with which later events must be read
    quality: Quality
    trained_counts: pl.DataFrame | None = None  # `event_counts` as of training, once later events have been added

    def load(self, learners: Sequence[str]) -> LearnerRecords:
        if len(learners) == 1:  # many times quicker than a frame's operations
            row = self.learner_rows.get(learners[0], NONE)
            attributes = {} if row == NONE else self.learner_table.row(row, named=True)
            return LearnerRecords(self.histories.select(np.array([row])), [attributes])
        rows = positions(pl.Series(learners, dtype=pl.String), self.learner_table["learner"])
        return LearnerRecords(
            self.histories.select(rows.fill_null(NONE).to_numpy()), self.learner_table.select(pl.all().gather(rows))
        )

    @cached_property
    def learner_rows(self) -> dict[str, int]:
        return {learner: row for row, learner in enumerate(self.learner_table["learner"].to_list())}

    def event_counts(self) -> pl.DataFrame:
        """`learner`, and how many `events` of theirs the scorer has learnt from."""
        if self.trained_counts is not None:
            return self.trained_counts
        return self.learner_table.select("learner", events=self.histories.lengths)

    def without_learners(self) -> "ModelArtifact":
        """With no one's id, attributes or history."""
        return replace(
            self,
            scorer=self.scorer.coarsened(),
            histories=self.histories[:0].compacted(),
            learner_table=self.learner_table.clear(),
            reading={**self.reading, "earlier_ids": {"learners": {}, "items": {}}, **dict.fromkeys(ABOUT_PEOPLE, ())},
            trained_counts=None,
        )
