"""Finding bulk enrolments: bursts of first events on one course that stop dead, where a launch would fade."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from nextlesson.data.arrays import Bools, Floats, Ints
from nextlesson.data.assignments import MIN_LEARNERS, Assignment
from nextlesson.data.event_types import EVENT_TYPES
from nextlesson.days import DAY

MINUTE, HOUR = 60, 3_600
# A burst of other events than enrolments must reach this share of learners, as a class may open a page together.
# It is higher for events that have just come in, since those with no time all get the same one.
MIN_REACH_OF_VISITS, MIN_REACH_OF_LATER_VISITS = 0.1, 0.5
BURST_GAPS = (DAY, 2 * HOUR, 2 * MINUTE, 2)  # a burst ends at the first longer gap
MAX_DURATION = 3 * DAY
MACHINE_GAP = 2  # seconds between most of a burst's events
# The share of all learners that a slower burst must reach, to be more than people would do by themselves.
MIN_SLOW_REACH, MIN_REACH_OVER_A_DAY, MAX_REACH = 0.1, 0.25, 0.5
MIN_MIDPOINT = 0.3  # of its duration, by which half of its events have come; a launch is sooner
QUIET_DURATIONS, MAX_AROUND = 5, 0.2  # for so long before and after it, the course has at most this share again
NEARLY_ALL, MIN_SHARE_OF_EVENTS = 0.9, 0.6
NEARBY = 7 * DAY
_ENROLMENTS = [EVENT_TYPES.index(name) for name in ("enrol", "assign")]
_NOT_ENROLLED = [EVENT_TYPES.index(name) for name in ("dislike", "withdraw", "suspend")]


@dataclass(frozen=True)
class FirstEvents:
    """Each learner's first event on each course, out of a log with these totals."""

    learners: Ints
    items: Ints
    times: Floats
    is_enrolment: Bools
    learner_count: int
    step_count: int

    @classmethod
    def of(cls, learners: Ints, items: Ints, times: Floats, types: Ints, learner_count: int, step_count: int) -> Self:
        """Without those that show no enrolment, or have no time."""
        is_enrolment = np.isin(types, _ENROLMENTS)
        is_kept = ~np.isin(types, _NOT_ENROLLED) & ~np.isnan(times)
        return cls(learners[is_kept], items[is_kept], times[is_kept], is_enrolment[is_kept], learner_count, step_count)


@dataclass(frozen=True)
class _Burst:
    events: Ints  # positions in `FirstEvents`, in order of time
    is_by_machine: bool


def bulk_enrolments(firsts: FirstEvents, ids: pl.Series, min_reach_of_visits: float) -> Iterator[Assignment]:
    if len(firsts.times) < MIN_LEARNERS:
        return
    by_time = np.argsort(firsts.times)
    times, is_in_burst = firsts.times[by_time], np.zeros(len(by_time), np.bool_)
    bursts = list(_bursts(firsts, by_time, min_reach_of_visits))
    for burst in bursts:
        is_in_burst[burst.events] = True
    are_bursts_usual = 2 * is_in_burst.sum() >= firsts.step_count
    for burst in bursts:
        (start, end), count = firsts.times[burst.events[[0, -1]]], len(burst.events)
        during, nearby = (by_time[_between(times, start - margin, end + margin)] for margin in (0, NEARBY))
        # On a day of registration every course fills at once, and none stands out. A job may enrol several groups.
        stands_out = (
            count >= NEARLY_ALL * len(np.unique(firsts.learners[during]))
            or count >= MIN_SHARE_OF_EVENTS * len(during)
            or (burst.is_by_machine and not are_bursts_usual and is_in_burst[during].mean() >= MIN_SHARE_OF_EVENTS)
        )
        # If most of the other events lie in those days too, the log's times are those of its upload.
        if stands_out and firsts.step_count - len(nearby) > np.count_nonzero(~is_in_burst[nearby]):
            yield Assignment(ids[int(firsts.items[burst.events[0]])], "bulk", count, float(start), float(end))


def later_assignments(steps: pl.DataFrame, ids: pl.Series, learner_count: int, step_count: int) -> list[Assignment]:
    """Among first events that came after training, with `learner` and `item` as numbers, and `time` and `type`."""
    learners, items, times, types = (each.to_physical().to_numpy() for each in steps["learner", "item", "time", "type"])
    firsts = FirstEvents.of(learners, items, times, types, learner_count, step_count)
    return list(bulk_enrolments(firsts, ids, MIN_REACH_OF_LATER_VISITS))


def _bursts(firsts: FirstEvents, by_time: Ints, min_reach_of_visits: float) -> Iterator[_Burst]:
    order = by_time[np.argsort(firsts.items[by_time], kind="stable")]
    items, times, latest = firsts.items[order], firsts.times[order], firsts.times[by_time[-1]]
    gaps, is_found = np.where(np.diff(items) == 0, np.diff(times), np.inf), np.zeros(len(times), np.bool_)
    resolution = DAY * _are_dates(firsts.times[by_time])
    for gap in BURST_GAPS:
        edges = np.concatenate([[0], np.flatnonzero(gaps > gap) + 1, [len(times)]])
        for number in np.flatnonzero(np.diff(edges) >= MIN_LEARNERS):
            burst = slice(first := edges[number], edges[number + 1])
            own, duration = times[burst], times[burst][-1] - times[first] + resolution
            if is_found[first] or duration > MAX_DURATION:
                continue
            is_by_machine = not resolution and bool(np.median(np.diff(own)) <= MACHINE_GAP)
            reach = 0 if firsts.is_enrolment[order[burst]].mean() >= 0.5 else min_reach_of_visits
            if not is_by_machine:
                reach = max(2 * reach, MIN_SLOW_REACH if duration <= DAY else MIN_REACH_OVER_A_DAY)
                reach *= 2 if latest - own[-1] < duration else 1  # it may be a launch that has yet to fade
            fades = duration > 10 * MINUTE and np.median(own) - own[0] < MIN_MIDPOINT * (own[-1] - own[0])
            on_course, quiet = (
                times[_between(items, items[first], items[first])],
                max(QUIET_DURATIONS * duration, 10 * MINUTE),
            )
            stops = len(on_course[_between(on_course, own[0] - quiet, own[-1] + quiet)]) <= (1 + MAX_AROUND) * len(own)
            if len(own) >= min(reach, MAX_REACH) * firsts.learner_count and stops and not fades:
                is_found[burst] = True
                yield _Burst(order[burst], is_by_machine)


def _are_dates(times: Floats) -> bool:
    """If so, a burst may have lasted all day. `times` are in order, and any zone's midnight is a quarter hour."""
    gaps = np.diff(times)
    return bool(
        np.mean(times % (15 * MINUTE) == 0) > NEARLY_ALL and (gaps > DAY / 2).sum() >= NEARLY_ALL * (gaps > 0).sum()
    )


def _between(ordered: Floats | Ints, start: float, end: float) -> slice:
    return slice(np.searchsorted(ordered, start), np.searchsorted(ordered, end, side="right"))
