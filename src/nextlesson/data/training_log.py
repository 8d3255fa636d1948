"""A log as it was recorded, beside the log that scorers learn from: choices only, on courses and not on runs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from nextlesson.data.arrays import Bools, Ints
from nextlesson.data.assignment_inference import inferred_assignments
from nextlesson.data.assignments import MIN_LEARNERS, Assignment
from nextlesson.data.catalogue import Catalogue
from nextlesson.data.choices import ASSIGNED, CHOSEN, ChoiceFilter
from nextlesson.data.courses import Courses
from nextlesson.data.histories import Histories
from nextlesson.data.item_usage import usage_of
from nextlesson.data.log import Log, Queries

NEARLY_ALL = 0.9  # of the steps
# Inference misses small classes, so a lower share is enough if most courses have inferred assignments.
MOST = 0.5


@dataclass(frozen=True)
class TrainingLog:
    recorded: Log  # its catalogue begins with the courses, which are all that scorers know; later runs follow
    usage: pl.DataFrame
    courses: Courses

    @classmethod
    def of(cls, log: Log, prerequisites: pl.DataFrame) -> Self:
        usage = usage_of(log)
        courses = Courses.of(log.catalogue, usage, prerequisites)
        if not courses.has_runs:
            return cls(log, usage, courses)
        order = np.argsort(~courses.is_first_run, kind="stable")
        catalogue = Catalogue(log.catalogue.table[order])
        log = _with(log, log.histories.where(None, np.argsort(order)), catalogue)
        return cls(log, usage, Courses.of(catalogue, usage, prerequisites))

    @cached_property
    def choices(self) -> Log:
        histories = self.recorded.histories
        if not self.courses.has_runs and self.is_choice.all():
            return self.recorded
        return _with(self.recorded, histories.where(self.is_choice, self.courses.of_item), self.by_course.catalogue)

    @cached_property
    def is_choice(self) -> Bools:
        """For each recorded event, whether `choices` has it."""
        return self._marks <= (ASSIGNED if self.keeps_assigned else CHOSEN)

    @cached_property
    def assignments(self) -> list[Assignment]:
        """The inferred ones, whether or not the catalogue overrules them."""
        return inferred_assignments(self.by_course)

    @cached_property
    def assigned_learners(self) -> Ints:
        """By course, how many learners were given it without having chosen it."""
        steps = self.by_course.steps
        own = np.bincount(steps.items[self._marks[steps.at] == ASSIGNED], minlength=self.by_course.item_count)
        return self.recorded.process_group.sum(own)

    @property
    def assigned_learners_by_id(self) -> dict[str, int]:
        counts, ids = self.assigned_learners, self.recorded.catalogue.ids
        return {ids[course]: int(counts[course]) for course in np.flatnonzero(counts).tolist()}

    @cached_property
    def keeps_assigned(self) -> bool:
        """As in a school: nearly everything is assigned, so the order of assigned courses is all there is to learn."""
        log, assigned = self.by_course, self.assigned_learners
        takers = log.process_group.sum(np.bincount(log.steps.items, minlength=log.item_count))
        inferred = list({log.catalogue.numbers[each.item] for each in self.assignments})
        is_mostly_inferred = assigned[inferred].sum() >= MOST * takers.sum()
        return bool(assigned.any()) and bool(
            assigned.sum() >= NEARLY_ALL * takers.sum()
            or (is_mostly_inferred and len(inferred) >= MOST * np.count_nonzero(takers >= MIN_LEARNERS))
        )

    def recorded_before(self, learners: Ints, ends: Ints) -> Histories:
        """These learners' recorded events, up to the given positions in `choices`."""
        histories = self.recorded.histories[learners]
        is_whole = ends == self.choices.histories.ends[learners]
        return histories.until(np.where(is_whole, histories.ends, self._positions.take(ends, mode="clip")))

    def choices_before(self, ends: Ints) -> Ints:
        """From positions in `recorded` to positions in `choices`."""
        return np.searchsorted(self._positions, ends)

    @cached_property
    def _positions(self) -> Ints:
        return np.flatnonzero(self.is_choice)

    @cached_property
    def by_course(self) -> Log:
        if not self.courses.has_runs:
            return self.recorded
        catalogue = Catalogue(self.recorded.catalogue.table.filter(self.courses.is_first_run))
        return _with(self.recorded, self.recorded.histories.where(None, self.courses.of_item), catalogue)

    @cached_property
    def _marks(self) -> Ints:
        log = self.recorded
        return ChoiceFilter(log.catalogue, self.courses, log.schema, self.assignments).marks(log.learners)


def _with(log: Log, histories: Histories, catalogue: Catalogue) -> Log:
    return replace(log, learners=Queries(histories, log.learners.attributes), catalogue=catalogue)
