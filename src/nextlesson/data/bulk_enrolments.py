"""Finding bulk enrolments: bursts of first events on one course that stop dead, where a launch would fade."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from nextlesson.data.arrays import Bools, Floats, Ints
from nextlesson.data.assignments import MIN_LEARNERS, Assignment
from nextlesson.data.item_usage import DAY

MINUTE, HOUR = 60, 3_600
BURST_GAPS = (DAY, 2 * HOUR, 2 * MINUTE, 2)  # a burst ends at the first longer gap
# By its duration, the share of all learners that a burst must reach to be more than people would do by themselves.
MIN_REACH = {MINUTE: 0.0, HOUR: 0.01, DAY: 0.1, 3 * DAY: 0.25}
QUIET_DURATIONS, MAX_AROUND = 5, 0.2  # for so long before and after it, the course has at most this share again
NEARLY_ALL = 0.9
NEARBY = 7 * DAY


@dataclass(frozen=True)
class FirstEvents:
    """Each learner's first event on each course, out of a log with these totals."""

    learners: Ints
    items: Ints
    times: Floats
    is_enrolment: Bools
    learner_count: int
    step_count: int


def bulk_enrolments(firsts: FirstEvents, ids: pl.Series, min_reach_of_visits: float) -> Iterator[Assignment]:
    """A burst of other events than enrolments must reach this share of learners: a class may open a page together."""
    if len(firsts.times) < MIN_LEARNERS:
        return
    by_time = np.argsort(firsts.times)
    times, is_in_burst = firsts.times[by_time], np.zeros(len(by_time), np.bool_)
    bursts = list(_bursts(firsts, by_time, min_reach_of_visits))
    for burst in bursts:
        is_in_burst[burst] = True
    # Where a whole term's choices are recorded at once, only a course that nearly all of them took stands out.
    are_bursts_usual = 2 * is_in_burst.sum() >= firsts.step_count and 2 * len(bursts) >= len(np.unique(firsts.items))
    for burst in bursts:
        item, start, end = int(firsts.items[burst[0]]), firsts.times[burst[0]], firsts.times[burst[-1]]
        during, nearby = (by_time[_between(times, start - margin, end + margin)] for margin in (0, NEARBY))
        stands_out = len(burst) >= NEARLY_ALL * len(np.unique(firsts.learners[during])) or (
            is_in_burst[during].mean() >= 0.5 and not are_bursts_usual
        )
        # If most of the other events lie in those days too, the log's times are those of its upload.
        if stands_out and firsts.step_count - len(nearby) > np.count_nonzero(~is_in_burst[nearby]):
            yield Assignment(ids[item], "bulk", len(burst), float(start), float(end))


def _bursts(firsts: FirstEvents, by_time: Ints, min_reach_of_visits: float) -> Iterator[Ints]:
    """The positions of each burst's events, in order of time."""
    order = by_time[np.argsort(firsts.items[by_time], kind="stable")]
    items, times, latest = firsts.items[order], firsts.times[order], firsts.times[by_time[-1]]
    gaps, is_found = np.where(np.diff(items) == 0, np.diff(times), np.inf), np.zeros(len(times), np.bool_)
    resolution = DAY * _are_dates(firsts.times[by_time])
    for gap in BURST_GAPS:
        edges = np.concatenate([[0], np.flatnonzero(gaps > gap) + 1, [len(times)]])
        for number in np.flatnonzero(np.diff(edges) >= MIN_LEARNERS):
            burst = slice(first := edges[number], stop := edges[number + 1])
            start, end, count = times[first], times[stop - 1], stop - first
            duration = end - start + resolution
            reach = next((share for longest, share in MIN_REACH.items() if duration <= longest), np.inf)
            if latest - end < duration:  # it may be a launch that has yet to fade
                reach *= 2
            if firsts.is_enrolment[order[burst]].mean() < 0.5:
                reach = max(reach, min_reach_of_visits)
            if is_found[first] or count < reach * firsts.learner_count:
                continue
            own, quiet = (
                times[_between(items, items[first], items[first])],
                max(QUIET_DURATIONS * duration, 10 * MINUTE),
            )
            if len(own[_between(own, start - quiet, end + quiet)]) <= (1 + MAX_AROUND) * count:
                is_found[burst] = True
                yield order[burst]


def _are_dates(times: Floats) -> bool:
    """If so, a burst may have lasted all day. `times` are in order, and any zone's midnight is a quarter hour."""
    gaps = np.diff(times)
    return bool(
        np.mean(times % (15 * MINUTE) == 0) > NEARLY_ALL and (gaps > DAY / 2).sum() >= NEARLY_ALL * (gaps > 0).sum()
    )


def _between(ordered: Floats | Ints, start: float, end: float) -> slice:
    return slice(np.searchsorted(ordered, start), np.searchsorted(ordered, end, side="right"))
