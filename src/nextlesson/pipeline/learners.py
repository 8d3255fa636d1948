"""The learners to recommend for, and where their records come from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from nextlesson.data.arrays import Ints, Rows
from nextlesson.data.attributes import AttributeRows
from nextlesson.data.histories import Histories
from nextlesson.data.log import Queries
from nextlesson.data.preferences import Preferences


class LearnerRecords(NamedTuple):
    histories: Histories
    attributes: AttributeRows
    preferences: Sequence[Preferences] = ()  # one for each learner, or none at all


class LearnerSource(Protocol):
    """A model's own arrays, or the service's database."""

    def load(self, learners: Sequence[str]) -> LearnerRecords:
        """A record for each id. An unknown learner's is empty."""


@dataclass(frozen=True)
class LearnerBatch:
    """Records, encoded for one model."""

    queries: Queries  # what scorers see: choices only, on courses and not on runs
    recorded: Histories  # every event, for progress
    segments: Ints  # the audiences that each belongs to, as tokens of `EligibilityRules.audiences`
    preferences: Sequence[Preferences] = ()
    allowed_items: Ints | None = None  # a row for each, for evaluation among sampled items

    def __len__(self) -> int:
        return len(self.queries)

    @property
    def has_interests(self) -> bool:
        return any(each.interests for each in self.preferences)

    def __getitem__(self, rows: Rows) -> "LearnerBatch":
        if isinstance(rows, slice) and rows == slice(0, len(self)):
            return self
        preferences = [self.preferences[row] for row in np.arange(len(self))[rows]] if self.preferences else ()
        allowed_items = None if self.allowed_items is None else self.allowed_items[rows]
        return LearnerBatch(self.queries[rows], self.recorded[rows], self.segments[rows], preferences, allowed_items)
