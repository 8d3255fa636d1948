"""Prerequisites and audiences. Both are groups of conditions: an item is open to whoever meets one in each group."""

import numpy as np
import polars as pl

from nextlesson.compiled import compiled
from nextlesson.data.arrays import NONE, Bools, Ints, offsets_of
from nextlesson.data.attributes import Attribute, AttributeSchema
from nextlesson.data.audiences import audience_of
from nextlesson.data.catalogue import Catalogue
from nextlesson.data.courses import Courses
from nextlesson.data.prerequisites import needs_of_courses, needs_of_runs
from nextlesson.data.progress import apply_events, finished_items, is_met, progress_of
from nextlesson.pipeline.learners import LearnerBatch


class EligibilityRules:
    """A condition's key is the number of the required course or, after all the items, of an audience.

    Any run of a course meets the need for it. A run with no prerequisites of its own has those of its course.
    """

    def __init__(self, catalogue: Catalogue, courses: Courses, prerequisites: pl.DataFrame, is_tracked: Bools) -> None:
        own_needs = needs_of_runs(prerequisites, catalogue, courses) if len(prerequisites) else {}
        self.needs, self._courses = needs_of_courses(own_needs, courses), courses
        self.is_tracked, count = courses.in_any_run(is_tracked), len(catalogue)
        written = catalogue.column("audience")
        meant_for = {item: audience_of(catalogue.ids[item], written[item]) for item in written.is_not_null().arg_true()}
        values: dict[str, list[str]] = {}
        for name, value in sorted({pair for pairs in meant_for.values() for pair in pairs}):
            values.setdefault(name, []).append(value)
        self.audiences = AttributeSchema(
            tuple(Attribute(name, "categories", each, min(len(each), 64)) for name, each in values.items())
        )

        by_audience = [
            (item, [count + self.audiences.tokens[pair] for pair in pairs]) for item, pairs in meant_for.items()
        ]
        self.needs_by_run = {run: groups for course, groups in self.needs.items() for run in courses.runs_of(course)}
        self.needs_by_run |= own_needs
        by_need = [(item, group) for item, groups in self.needs_by_run.items() for group in groups]
        key_count = count + len(self.audiences.tokens)
        self._all, self._by_audience = (
            _index(groups, count, key_count) for groups in (by_audience + by_need, by_audience)
        )
        self.has_audiences, self.is_open = bool(by_audience), not by_audience and not by_need
        required = (
            [sorted({each for group in self.needs.get(item, ()) for each in group}) for item in range(count)]
            if by_need
            else []
        )
        self._required = (
            offsets_of(np.array(list(map(len, required)), int)),
            np.array([each for own in required for each in own], np.int32),
        )

    def locked(self, learners: LearnerBatch, *, audiences_only: bool = False) -> Bools:
        """By learner and item."""
        index = self._by_audience if audiences_only else self._all
        return _locked(*_events(learners), self._courses.of_item, self.is_tracked, learners.segments, *index)

    def visible(self, learners: LearnerBatch, unavailable: Bools) -> Bools:
        """By learner and item, or one row for all. An item that is merely locked by prerequisites may be seen."""
        return ~(unavailable | self.locked(learners, audiences_only=True) if self.has_audiences else unavailable[None])

    def met_prerequisites(self, learners: LearnerBatch, items: Ints, preferred: Ints) -> Ints:
        """For each listed item, a prerequisite that the learner has met: the preferred one, or else the latest."""
        events = _events(learners)
        return _met_prerequisites(*events, self._courses.of_item, self.is_tracked, *self._required, items, preferred)

    def met_by(self, learner: LearnerBatch) -> Bools:
        """By item, whether its course counts as done for those that require it. For a single learner."""
        return self._courses.in_any_run(is_met(progress_of(learner.recorded, len(self.is_tracked)), self.is_tracked))

    def finished_by(self, learner: LearnerBatch) -> Bools:
        """As `met_by`, without what the learner may still continue."""
        return self._courses.in_any_run(finished_items(learner.recorded, self.is_tracked))


def _events(learners: LearnerBatch) -> tuple[Ints, Ints, Ints, Ints]:
    histories = learners.recorded
    return histories.starts, histories.ends, histories.events.items, histories.events.types


def _index(groups: list[tuple[int, list[int]]], item_count: int, key_count: int) -> tuple[Ints, Ints, Ints, Ints]:
    """Each key's groups, as offsets and a flat array; each group's item; and how many groups each item has."""
    keys = np.array([key for _, members in groups for key in members], np.int64)
    owners = np.repeat(np.arange(len(groups)), [len(members) for _, members in groups])
    items = np.array([item for item, _ in groups], np.int64)
    offsets = offsets_of(np.bincount(keys, minlength=key_count))
    return offsets, owners[np.argsort(keys, kind="stable")], items, np.bincount(items, minlength=item_count)


@compiled
def _locked(
    starts: Ints, ends: Ints, items: Ints, types: Ints, courses: Ints, is_tracked: Bools, segments: Ints,
    offsets: Ints, groups: Ints, item_of_group: Ints, needed: Ints,
) -> Bools:  # fmt: skip
    count, is_gated = len(needed), needed > 0
    locked = np.empty((len(starts), count), np.bool_)
    progress, held = np.zeros(count, np.uint8), np.zeros(count, np.int32)
    group_opened_by, item_counted_by = np.full(len(item_of_group), -1), np.full(count, -1)
    for row in range(len(starts)):
        for item in range(count):
            locked[row, item] = is_gated[item]
        apply_events(items, types, starts[row], ends[row], progress)
        for at in range(starts[row], ends[row] + segments.shape[1]):
            if at < ends[row]:
                key = courses[items[at]] if is_met(progress[items[at]], is_tracked[items[at]]) else -1
                progress[items[at]] = 0
            else:
                key = count + segments[row, at - ends[row]] if segments[row, at - ends[row]] >= 0 else -1
            for entry in range(offsets[key], offsets[key + 1]) if key >= 0 else range(0):
                if group_opened_by[groups[entry]] != row:
                    group_opened_by[groups[entry]], item = row, item_of_group[groups[entry]]
                    held[item] = held[item] + 1 if item_counted_by[item] == row else 1
                    item_counted_by[item], locked[row, item] = row, held[item] < needed[item]
    return locked


@compiled
def _met_prerequisites(
    starts: Ints, ends: Ints, items: Ints, types: Ints, courses: Ints, is_tracked: Bools,
    offsets: Ints, required: Ints, listed: Ints, preferred: Ints,
) -> Ints:  # fmt: skip
    found = np.full(listed.shape, NONE, np.int32)
    progress, met_at = np.zeros(len(courses), np.uint8), np.full(len(courses), -1, np.int64)
    for row in range(len(starts)):
        apply_events(items, types, starts[row], ends[row], progress)
        for at in range(starts[row], ends[row]):
            if is_met(progress[items[at]], is_tracked[items[at]]):
                met_at[courses[items[at]]] = at
        for place, item in enumerate(listed[row]):
            latest = -1
            for entry in range(offsets[item], offsets[item + 1]) if item != NONE else range(0):
                need = required[entry]
                when = ends[row] if need == preferred[row, place] else met_at[need]
                if met_at[need] >= 0 and when > latest:
                    found[row, place], latest = need, when
        for at in range(starts[row], ends[row]):
            progress[items[at]], met_at[courses[items[at]]] = 0, -1
    return found
