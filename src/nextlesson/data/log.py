"""The training data and the queries of scorers. No ids: learners and items are row numbers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from nextlesson.data.arrays import Bools, Floats, Ints, Rows, offsets_of
from nextlesson.data.attributes import AttributeSchema, AttributeValues
from nextlesson.data.catalogue import Catalogue
from nextlesson.data.histories import Histories
from nextlesson.data.process_group import SINGLE_PROCESS, ProcessGroup


@dataclass(frozen=True)
class Queries:
    """A batch of learners to score, each with a history and attributes."""

    histories: Histories
    attributes: AttributeValues

    def __len__(self) -> int:
        return len(self.histories)

    def __getitem__(self, rows: Rows) -> "Queries":
        return Queries(self.histories[rows], self.attributes[rows])

    def before(self, rows: Ints, ends: Ints) -> "Queries":
        """The given learners as they stood just before the given events."""
        return Queries(self.histories[rows].until(ends), self.attributes[rows])


@dataclass(frozen=True)
class Steps:
    """One entry for each time that a learner took an item new to them, learner after learner."""

    rows: Ints  # the learner
    at: Ints  # the event
    items: Ints
    places: Ints  # how many steps this learner took before
    lengths: Ints  # and in all
    ages: Floats  # the share of all steps that came later; zero without times
    process_group: ProcessGroup = SINGLE_PROCESS

    def shares(self, weights: Floats | Bools, item_count: int) -> Floats:
        """Each item's share of the weighted steps."""
        sums = self.process_group.sum(np.bincount(self.items, weights, item_count))
        shares: Floats = (sums / max(sums.sum(), 1e-30)).astype(np.float32)
        return shares


@dataclass(frozen=True)
class RecentSteps:
    """The steps that were taken after a model was trained, oldest first. Ages are shares of the training log."""

    steps: Steps
    times: Floats
    growth: float  # their number, as a share of the training log's

    def decayed_shares(self, shares: Floats, half_life: float) -> Floats:
        """Decay the items' shares and add these steps, down-weighting busy learners so that none makes a trend."""
        steps, kept = self.steps, np.float32(0.5 ** (self.growth / half_life))
        weights = steps.lengths**-0.5 * 0.5 ** (steps.ages / half_life)
        return kept * shares + (1 - kept) * steps.shares(weights, len(shares))


@dataclass(frozen=True)
class Log:
    learners: Queries
    catalogue: Catalogue
    schema: AttributeSchema
    process_group: ProcessGroup = SINGLE_PROCESS  # on a cluster this log is a shard, and its statistics are global

    @property
    def histories(self) -> Histories:
        return self.learners.histories

    @property
    def item_count(self) -> int:
        return len(self.catalogue)

    @cached_property
    def is_timed(self) -> bool:
        """Whether the times can tell early from late."""
        first, last = self.process_group.span(self.histories.events.times)
        return first < last

    @cached_property
    def popularity(self) -> Floats:
        """Equation 2 of the hybrid paper: each item's interest, summed over the learners."""
        _, items, interest = self.histories.interest()
        return self.process_group.sum(np.bincount(items, interest, self.item_count)).astype(np.float32)

    @cached_property
    def is_taken(self) -> Bools:
        """By item, whether it has any event."""
        return self.process_group.sum(np.bincount(self.histories.events.items, minlength=self.item_count)) > 0

    @cached_property
    def rating_scale(self) -> Floats:
        """The mean and standard deviation of the ratings, so that stars and percentages read alike."""
        ratings = self.histories.events.ratings
        given = ratings[~np.isnan(ratings)].astype(np.float64)
        count, total = self.process_group.sum([len(given), given.sum()])
        mean = total / max(1, count)
        return np.array([mean, np.sqrt(self.process_group.sum(((given - mean) ** 2).sum()) / max(1, count)) or 1.0])

    @cached_property
    def steps(self) -> Steps:
        rows, at = self.histories.first_touches()
        lengths = np.bincount(rows).astype(np.int32)
        ages = self._ages(self.histories.events.times[at]) if self.is_timed else np.zeros(len(at))
        places = (np.arange(len(at)) - offsets_of(lengths)[rows]).astype(np.int32)
        return Steps(rows, at, self.histories.events.items[at], places, lengths[rows], ages, self.process_group)

    def _ages(self, times: Floats) -> Floats:
        order, ages, earlier, total = np.argsort(times), np.empty(len(times)), np.zeros(len(times), np.int64), 0
        for part in self.process_group.each(times := times[order]):
            earlier += np.searchsorted(part, times, side="right")
            total += len(part)
        ages[order] = 1 - earlier / max(1, total)
        return ages

    @cached_property
    def step_ratings(self) -> Floats:
        """The rating that each step's item got from its learner in the end; NaN for none."""
        rows, items, given = self.histories.latest_ratings()
        keys, ratings = self.steps.rows << 32 | self.steps.items, np.full(len(self.steps.at), np.nan, np.float32)
        order = np.argsort(keys)
        ratings[order[np.searchsorted(keys, rows << 32 | items, sorter=order)]] = given
        return ratings

    def prefixes(self) -> Queries:
        """For each step, the learner as they stood just before it. A first step has the empty history."""
        return self.learners.before(self.steps.rows, self.steps.at)

    def until(self, ends: Ints) -> Self:
        """The log with each history cut short. It keeps no trace of what was cut."""
        return replace(self, learners=replace(self.learners, histories=self.histories.until(ends).compacted()))
