"""Prerequisites and audiences. Both are groups of conditions: an item is open to whoever meets one in each group."""

import numpy as np
import polars as pl

from nextlesson.compiled import compiled
from nextlesson.data.arrays import NONE, Bools, Ints, offsets_of
from nextlesson.data.attributes import Attribute, AttributeSchema
from nextlesson.data.audiences import audience_of
from nextlesson.data.catalogue import Catalogue
from nextlesson.data.prerequisites import prerequisite_groups
from nextlesson.data.progress import apply_events, is_met
from nextlesson.pipeline.learners import LearnerBatch


class EligibilityRules:
    """A condition's key is the number of the required item or, after all the items, of an audience."""

    def __init__(self, catalogue: Catalogue, prerequisites: pl.DataFrame, is_tracked: Bools) -> None:
        self.needs = prerequisite_groups(prerequisites, catalogue.numbers) if len(prerequisites) else {}
        self.is_tracked, count = is_tracked, len(catalogue)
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
        by_need = [(item, group) for item, groups in self.needs.items() for group in groups]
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
        return _locked(*_events(learners), self.is_tracked, learners.segments, *index)

    def may_see(self, learners: LearnerBatch, items: Ints, unavailable: Bools) -> Bools:
        """For a row of items per learner. An item that is merely locked by prerequisites may be seen."""
        is_seen: Bools = (items != NONE) & ~unavailable[items]
        if self.has_audiences:
            is_seen &= ~np.take_along_axis(self.locked(learners, audiences_only=True), items, axis=1)
        return is_seen

    def met_prerequisites(self, learners: LearnerBatch, items: Ints, preferred: Ints) -> Ints:
        """For each listed item, a prerequisite that the learner has met: the preferred one, or else the latest."""
        return _met_prerequisites(*_events(learners), self.is_tracked, *self._required, items, preferred)


def _events(learners: LearnerBatch) -> tuple[Ints, Ints, Ints, Ints]:
    histories = learners.queries.histories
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
    starts: Ints, ends: Ints, items: Ints, types: Ints, is_tracked: Bools, segments: Ints,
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
                key = items[at] if is_met(progress[items[at]], is_tracked[items[at]]) else -1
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
    starts: Ints, ends: Ints, items: Ints, types: Ints, is_tracked: Bools,
    offsets: Ints, required: Ints, listed: Ints, preferred: Ints,
) -> Ints:  # fmt: skip
    found = np.full(listed.shape, NONE, np.int32)
    progress, last_event = np.zeros(len(is_tracked), np.uint8), np.zeros(len(is_tracked), np.int64)
    for row in range(len(starts)):
        apply_events(items, types, starts[row], ends[row], progress)
        for at in range(starts[row], ends[row]):
            last_event[items[at]] = at
        for place, item in enumerate(listed[row]):
            latest = -1
            for entry in range(offsets[item], offsets[item + 1]) if item != NONE else range(0):
                need = required[entry]
                when = ends[row] if need == preferred[row, place] else last_event[need]
                if is_met(progress[need], is_tracked[need]) and when > latest:
                    found[row, place], latest = need, when
        for at in range(starts[row], ends[row]):
            progress[items[at]] = 0
    return found
