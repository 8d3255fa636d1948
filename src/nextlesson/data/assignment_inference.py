"""Finding assignments in a log that does not mark them.

A launch that people choose reaches a part of them, and fades. An assignment stops dead, reaches nearly all of a group,
or comes back every year.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from nextlesson.compiled import compiled
from nextlesson.data.arrays import NONE, Bools, Floats, Ints
from nextlesson.data.assignments import MIN_LEARNERS, Assignment
from nextlesson.data.bulk_enrolments import MIN_REACH_OF_VISITS, FirstEvents, bulk_enrolments
from nextlesson.data.event_types import EVENT_TYPES
from nextlesson.data.log import Log
from nextlesson.days import DAY

GROUP_PERIOD, GROUP_MARGIN, STILL_AROUND = 60 * DAY, 15 * DAY, 365 * DAY
MIN_COVERAGE = 0.8  # of the group's members at the time
MIN_COVERAGE_EVER = 0.15

MIN_COVERAGE_AT_ANY_TIME = 0.98
OUTLIER_FACTOR, OUTLIER_PLACE = 3, 10  # it has this many times the learners of the course in this place
AT_SIGN_UP = 300  # seconds from an automatic enrolment to a learner's first choice

NEW_VISIT, YEARLY_GAPS, STILL_THERE = 45 * DAY, (200 * DAY, 530 * DAY), 330 * DAY
MIN_RETAKING = 0.6  # of a course's learners who were still there a year later
MIN_YEARLY_GAPS = 0.55  # of the gaps between their visits
MIN_IN_GROUP = 0.9

MIN_IN_SEQUENCE = 0.7  # of a course's learners, who come from one course or go on to one
FEW_DAYS = 30


def inferred_assignments(log: Log) -> list[Assignment]:
    """`log` has its events on courses, not on runs. On a cluster, each shard adds what it finds."""
    steps, events, found = log.steps, log.histories.events, list[Assignment]()
    if log.is_timed:
        # In a log with no types, any event may be an enrolment.
        types = events.types[steps.at] if events.types.any() else np.full(len(steps.at), EVENT_TYPES.index("enrol"))
        totals = int(np.count_nonzero(log.histories.lengths)), len(steps.at)
        firsts = FirstEvents.of(steps.rows, steps.items, events.times[steps.at], types, *totals)
        found = [*_yearly_retakes(log), *bulk_enrolments(firsts, log.catalogue.ids, MIN_REACH_OF_VISITS)]
        found = _without_sequences(log, [*found, *_taken_by_groups(log)])
    known = {each.item for each in found}
    found += [each for each in _taken_by_all(log) if each.item not in known]
    stated = np.bincount(events.items[events.types == EVENT_TYPES.index("assign")], minlength=log.item_count)
    found = [each for each in _distinct(found) if 2 * stated[log.catalogue.numbers[each.item]] < each.learners]
    return [each for part in log.process_group.each(found) for each in part]


def _taken_by_groups(log: Log) -> Iterator[Assignment]:
    """Courses that nearly all of a group took in the same weeks, though its members are active at other times too."""
    steps, times = log.steps, log.histories.events.times[log.steps.at]
    firsts, lasts = np.flatnonzero(steps.places == 0), np.flatnonzero(steps.places == steps.lengths - 1)
    learners, arrived, left = steps.rows[firsts], times[firsts], times[lasts]
    for item, token, takers, is_member in _widely_taken(log, MIN_COVERAGE_EVER):
        own = np.sort(times[takers])
        counts = np.searchsorted(own, own + GROUP_PERIOD, side="right") - np.arange(len(own))
        first, count = int(counts.argmax()), int(counts.max())
        start, end = own[first], own[first + count - 1]
        took = np.isin(learners, steps.rows[takers[(times[takers] >= start) & (times[takers] <= end)]])
        is_known = is_member[learners] & (arrived <= end)
        # Those who left long ago are no longer in the group. Taking this course does not show that one had stayed.
        last_other = np.where(steps.items[lasts] != item, left, np.where(lasts > firsts, times[lasts - 1], -np.inf))
        is_current = is_known & (last_other >= start - STILL_AROUND)
        is_covered = any(
            (took & each).sum() >= max(MIN_LEARNERS, MIN_COVERAGE * each.sum()) for each in (is_known, is_current)
        )
        if is_covered and ((arrived < start - GROUP_MARGIN) | (left > end + GROUP_MARGIN))[took].mean() >= 0.5:
            period = float(start - GROUP_MARGIN), float(end + GROUP_MARGIN)
            yield _for_group(Assignment(log.catalogue.ids[item], "group", count, *period), log, token)


def _taken_by_all(log: Log) -> Iterator[Assignment]:
    """A course that everyone has, far more than any usual one. A first course is a way in, unless it is automatic."""
    steps, events = log.steps, log.histories.events
    counts, learners = np.bincount(steps.items), np.count_nonzero(log.histories.lengths)
    usual = np.sort(counts)[-1 - OUTLIER_PLACE] if len(counts) > OUTLIER_PLACE else 0
    least = max(MIN_LEARNERS, MIN_COVERAGE_AT_ANY_TIME * learners, OUTLIER_FACTOR * usual)
    for item in np.flatnonzero(counts >= least).tolist() if usual else ():
        takers = np.flatnonzero(steps.items == item)
        at, following = steps.at[takers], steps.at.take(takers + 1, mode="clip")
        is_automatic = (events.types[at] == EVENT_TYPES.index("enrol")) & (
            abs(events.times[following] - events.times[at]) <= AT_SIGN_UP
        )
        if np.mean((steps.places[takers] > 0) | is_automatic) >= 0.5 and not _is_in_sequence(log, item):
            yield Assignment(log.catalogue.ids[item], "group", len(takers))


def _without_sequences(log: Log, found: list[Assignment]) -> list[Assignment]:
    """Where all learners move in step, on a few days, a course that follows from another is the curriculum's order."""
    if not found or len(np.unique(log.histories.events.times // DAY)) > FEW_DAYS:
        return found
    if 2 * len({each.item for each in found}) >= np.count_nonzero(np.bincount(log.steps.items) >= MIN_LEARNERS):
        return found  # a school, whose order is learnt anyway
    return [each for each in found if not _is_in_sequence(log, log.catalogue.numbers[each.item])]


def _is_in_sequence(log: Log, item: int) -> bool:
    steps = log.steps
    takers = np.flatnonzero(steps.items == item)
    before, after = takers[steps.places[takers] > 0] - 1, takers[steps.places[takers] < steps.lengths[takers] - 1] + 1
    commonest = max(np.bincount(steps.items[each], minlength=1).max() for each in (before, after))
    return bool(commonest >= MIN_IN_SEQUENCE * len(takers))


def _widely_taken(log: Log, coverage: float) -> Iterator[tuple[int, int, Ints, Bools]]:
    """Each course that this share of a group took: the course, the group's token, their steps, and its members.

    The first group is everyone, with the token NONE.
    """
    steps, tokens = log.steps, log.learners.attributes.tokens
    tokens = np.hstack([np.full((len(tokens), 1), NONE), tokens])
    cells = pl.DataFrame({"row": np.repeat(np.arange(len(tokens)), tokens.shape[1]), "token": tokens.ravel()}).unique()
    members = cells.filter(pl.lit(log.histories.lengths > 0).gather("row"), pl.len().over("token") >= MIN_LEARNERS)
    taken = pl.LazyFrame({"row": steps.rows, "item": steps.items}).with_row_index("step")
    pairs = taken.join(members.with_columns(size=pl.len().over("token")).lazy(), on="row").group_by("token", "item")
    found = pairs.agg("step", pl.first("size")).filter(
        pl.col("step").list.len() >= (coverage * pl.col("size")).clip(MIN_LEARNERS)
    )
    for token, item, takers, _ in found.sort("token", "item").collect().iter_rows():
        yield item, token, np.array(takers), (tokens == token).any(axis=1)


def _yearly_retakes(log: Log) -> Iterator[Assignment]:
    """By all events; and by those other than views, since learners also look things up between retakes."""
    types = log.histories.events.types
    yield from _retaken_yearly(log, np.ones(len(types), np.bool_))
    if (is_view := types == EVENT_TYPES.index("view")).any():
        yield from _retaken_yearly(log, ~is_view)


def _retaken_yearly(log: Log, is_counted: Bools) -> Iterator[Assignment]:
    histories, steps, events = log.histories, log.steps, log.histories.events
    yearly, returns = _gap_counts(
        histories.starts, histories.ends, events.items, events.times, is_counted, log.item_count
    )
    is_still_there = events.times[histories.ends[steps.rows] - 1] - events.times[steps.at] >= STILL_THERE
    is_retaken = is_still_there & (yearly > 0)
    stayed, retook = (np.bincount(steps.items[each], minlength=log.item_count) for each in (is_still_there, is_retaken))
    is_regular = np.bincount(steps.items, yearly - MIN_YEARLY_GAPS * returns, log.item_count) >= 0
    for item in np.flatnonzero(is_regular & (retook >= np.maximum(MIN_LEARNERS, MIN_RETAKING * stayed))).tolist():
        tokens, count = log.learners.attributes.tokens, int(retook[item])
        own = tokens[steps.rows[is_retaken & (steps.items == item)]]
        shared = np.flatnonzero(np.bincount(own[own >= 0]) >= MIN_IN_GROUP * count).tolist()
        # A value that most learners have says nothing about who is given the course.
        token = next((each for each in shared if (tokens == each).any(axis=1).mean() < 0.5), NONE)
        yield _for_group(Assignment(log.catalogue.ids[item], "yearly", count), log, token)


def _for_group(assignment: Assignment, log: Log, token: int) -> Assignment:
    attribute, value = (None, None) if token == NONE else list(log.schema.tokens)[token]
    return replace(assignment, attribute=attribute, value=value)


def _distinct(assignments: list[Assignment]) -> list[Assignment]:
    """Without those that an earlier one explains."""
    kept: dict[str, list[Assignment]] = {}
    for each in assignments:
        if not any(_explains(other, each) for other in kept.setdefault(each.item, [])):
            kept[each.item].append(each)
    return [each for own in kept.values() for each in own]


def _explains(wider: Assignment, other: Assignment) -> bool:
    if wider.value is not None and (wider.attribute, wider.value) != (other.attribute, other.value):
        return False
    if wider.start is None or wider.end is None or other.start is None or other.end is None:
        return wider.start is None
    return wider.start <= other.end and other.start <= wider.end and wider.learners >= MIN_IN_GROUP * other.learners


@compiled
def _gap_counts(starts: Ints, ends: Ints, items: Ints, times: Floats, is_counted: Bools, item_count: int) -> Ints:
    """For each step: how often that learner came back to that item after about a year, and after any long gap."""
    counts, count = np.zeros((2, len(items)), np.int16), 0
    step_of, last_time = np.full(item_count, -1, np.int64), np.zeros(item_count)
    for row in range(len(starts)):
        first = count
        for at in range(starts[row], ends[row]):
            item = items[at]
            if step_of[item] < first:
                step_of[item], last_time[item], count = count, np.nan, count + 1
            if is_counted[at]:
                gap, last_time[item] = times[at] - last_time[item], times[at]
                counts[0, step_of[item]] += YEARLY_GAPS[0] <= gap <= YEARLY_GAPS[1]
                counts[1, step_of[item]] += gap > NEW_VISIT
    return counts[:, :count]
