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
from nextlesson.data.bulk_enrolments import FirstEvents, bulk_enrolments
from nextlesson.data.event_types import EVENT_TYPES
from nextlesson.data.item_usage import DAY
from nextlesson.data.log import Log

MIN_REACH_OF_VISITS = 0.1

GROUP_PERIOD, GROUP_MARGIN = 60 * DAY, 15 * DAY
MIN_COVERAGE = 0.8  # of the group's members who were there by then
MIN_COVERAGE_EVER = 0.25
# With no times, a course must stand out this much from the one in this place by popularity.
OUTLIER_FACTOR, OUTLIER_PLACE = 3, 10

MIN_RETAKE_GAP, STILL_THERE = 180 * DAY, 330 * DAY
MIN_RETAKING = 0.7  # of a course's learners who were still there a year later
MIN_IN_GROUP = 0.9


def inferred_assignments(log: Log) -> list[Assignment]:
    """`log` has its events on courses, not on runs. On a cluster, each shard adds what it finds."""
    steps, events = log.steps, log.histories.events
    is_enrolment = np.isin(events.types[steps.at], [EVENT_TYPES.index("enrol"), EVENT_TYPES.index("assign")])
    is_untyped = not events.types.any()
    totals = int(np.count_nonzero(log.histories.lengths)), len(steps.at)
    firsts = FirstEvents(steps.rows, steps.items, events.times[steps.at], is_enrolment | is_untyped, *totals)
    if log.is_timed:
        found = [*_yearly_retakes(log), *bulk_enrolments(firsts, log.catalogue.ids, MIN_REACH_OF_VISITS)]
        found += _taken_by_groups(log, firsts)
    else:
        found = list(_taken_by_all(log))
    stated = np.bincount(events.items[events.types == EVENT_TYPES.index("assign")], minlength=log.item_count)
    found = [each for each in _distinct(found) if 2 * stated[log.catalogue.numbers[each.item]] < each.learners]
    return [each for part in log.process_group.each(found) for each in part]


def _taken_by_groups(log: Log, firsts: FirstEvents) -> Iterator[Assignment]:
    """Courses that nearly all of a group took in the same weeks, though its members are active at other times too."""
    histories = log.histories
    is_active = histories.lengths > 0
    times = histories.events.times
    arrived, left = times.take(histories.starts, mode="clip"), times.take(histories.ends - 1, mode="clip")
    for item, token, takers, is_member in _widely_taken(log, MIN_COVERAGE_EVER):
        own = np.sort(firsts.times[takers])
        counts = np.searchsorted(own, own + GROUP_PERIOD, side="right") - np.arange(len(own))
        first, count = int(counts.argmax()), int(counts.max())
        start, end = own[first], own[first + count - 1]
        present = np.count_nonzero(is_member & is_active & (arrived <= end))
        who = firsts.learners[takers[(firsts.times[takers] >= start) & (firsts.times[takers] <= end)]]
        is_there_longer = (arrived[who] < start - GROUP_MARGIN) | (left[who] > end + GROUP_MARGIN)
        if count >= max(MIN_LEARNERS, MIN_COVERAGE * present) and is_there_longer.mean() >= 0.5:
            period = float(start - GROUP_MARGIN), float(end + GROUP_MARGIN)
            yield _for_group(Assignment(log.catalogue.ids[item], "group", count, *period), log, token)


def _taken_by_all(log: Log) -> Iterator[Assignment]:
    """With no times: a course that nearly all of a group took, far more than others, and not as their way in."""
    steps = log.steps
    for item, token, takers, is_member in _widely_taken(log, MIN_COVERAGE):
        counts = np.sort(np.bincount(steps.items[is_member[steps.rows]]))[::-1]
        usual = counts[OUTLIER_PLACE] if len(counts) > OUTLIER_PLACE else 0
        if 0 < OUTLIER_FACTOR * usual <= len(takers) and np.mean(steps.places[takers] > 0) >= 0.5:
            yield _for_group(Assignment(log.catalogue.ids[item], "group", len(takers)), log, token)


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
    histories, steps, events = log.histories, log.steps, log.histories.events
    gaps = _longest_gaps(histories.starts, histories.ends, events.items, events.times, log.item_count)
    is_still_there = events.times[histories.ends[steps.rows] - 1] - events.times[steps.at] >= STILL_THERE
    is_retaken = is_still_there & (gaps >= MIN_RETAKE_GAP)
    stayed, retook = (np.bincount(steps.items[each], minlength=log.item_count) for each in (is_still_there, is_retaken))
    for item in np.flatnonzero(retook >= np.maximum(MIN_LEARNERS, MIN_RETAKING * stayed)).tolist():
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
def _longest_gaps(starts: Ints, ends: Ints, items: Ints, times: Floats, item_count: int) -> Floats:
    """For each step, the longest time between two of that learner's events on that item."""
    gaps, count = np.zeros(len(items), np.float32), 0
    step_of, last_time = np.full(item_count, -1, np.int64), np.zeros(item_count)
    for row in range(len(starts)):
        first = count
        for at in range(starts[row], ends[row]):
            item = items[at]
            if step_of[item] < first:
                step_of[item], count = count, count + 1
            else:
                gaps[step_of[item]] = max(gaps[step_of[item]], times[at] - last_time[item])
            last_time[item] = times[at]
    return gaps[:count]
