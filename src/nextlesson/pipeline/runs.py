"""The stages rank courses. This goes from the runs that a learner may join to courses, and back."""

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import NONE, Bools, Ints
from nextlesson.data.courses import Courses
from nextlesson.data.histories import Histories


def by_course(courses: Courses, is_open: Bools) -> Bools:
    """A row for each row of `is_open`, in which a course is open if any of its runs is, and no later run is."""
    return _any_run(is_open, courses.of_item) if courses.has_runs else is_open


def newest_runs(courses: Courses, listed: Ints, is_open: Bools) -> Ints:
    """For each listed course, its newest open run, or NONE. `is_open` has a row for each list, or one for all."""
    return _newest_runs(listed.astype(np.int32, copy=False), is_open, *courses.runs_by_course)


def own_runs(courses: Courses, listed: Ints, is_open: Bools, recorded: Histories) -> Ints:
    """As `newest_runs`, but the run that the learner was last active in comes first."""
    runs = newest_runs(courses, listed, is_open)
    if courses.has_runs:
        _prefer_own(runs, listed, is_open, recorded.starts, recorded.ends, recorded.events.items, courses.of_item)
    return runs


@compiled
def _any_run(is_open: Bools, courses: Ints) -> Bools:
    found = np.zeros(is_open.shape, np.bool_)
    for row in range(len(found)):
        for item in range(len(courses)):
            found[row, courses[item]] |= is_open[row, item]
    return found


@compiled
def _newest_runs(listed: Ints, is_open: Bools, offsets: Ints, runs: Ints) -> Ints:
    found = np.full(listed.shape, NONE, np.int32)
    for row in range(len(listed)):
        for place, course in enumerate(listed[row]):
            for at in range(offsets[course], offsets[course + 1]) if course != NONE else range(0):
                if is_open[row % len(is_open), runs[at]]:
                    found[row, place] = runs[at]
                    break
    return found


@compiled
def _prefer_own(runs: Ints, listed: Ints, is_open: Bools, starts: Ints, ends: Ints, items: Ints, courses: Ints) -> None:
    for row in range(len(listed)):
        for at in range(starts[row], ends[row]):
            for place, course in enumerate(listed[row]):
                if course == courses[items[at]] and is_open[row % len(is_open), items[at]]:
                    runs[row, place] = items[at]
