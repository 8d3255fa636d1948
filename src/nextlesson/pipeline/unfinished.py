"""The "continue" list: what a learner has touched or been given, and not finished."""

import time
from dataclasses import dataclass, replace

import numpy as np

from nextlesson.data.arrays import NONE, Bools, Ints
from nextlesson.data.choices import ASSIGNED, CHOSEN, UNWANTED
from nextlesson.data.histories import Histories
from nextlesson.data.log import Queries
from nextlesson.data.progress import (
    AFTER,
    COMPLETED,
    ENROLLED,
    FAILED,
    LOOKED,
    STARTED,
    SUSPENDED,
    UNTOUCHED,
    WITHDRAWN,
    finished_items,
)
from nextlesson.days import DAY
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.filter import eligible_items
from nextlesson.pipeline.learners import LearnerBatch
from nextlesson.pipeline.request import Request
from nextlesson.pipeline.results import Lists
from nextlesson.pipeline.runs import newest_runs
from nextlesson.pipeline.wording import Reason

_KINDS = {LOOKED: "looked", ENROLLED: "enrolled", STARTED: "started", FAILED: "failed"}
_WORTH = {"looked": 1.0, "enrolled": 2.0, "started": 3.0, "failed": 3.0, "assigned": 4.0}
MIN_RETAKE_GAP = 90 * DAY  # an assignment this long after a completion asks for the course again
_LEFT = (SUSPENDED, WITHDRAWN)


@dataclass(frozen=True)
class _Attempt:
    """Where a learner stands in one run."""

    run: int
    progress: int  # since they were last given it
    is_finished: bool  # ever
    mark: int  # of their last event on it: chosen, assigned or unwanted
    age: int  # how many other items they have touched since


def unfinished(index: CatalogueIndex, learner: LearnerBatch, request: Request) -> Lists:
    """Effort already spent counts, and so does being recent. A course is listed once, with the learner's own run."""
    courses, history = index.courses, learner.recorded.compacted()
    marks = index.choices.marks(Queries(history, learner.queries.attributes))
    touches, by_course = np.bincount(courses.of_item[history.events.items]), dict[int, list[_Attempt]]()
    unavailable, not_open = request.unavailable.copy(), index.catalogue.not_open(time.time())
    for attempt in _attempts(history, marks, index.rules.is_tracked):
        by_course.setdefault(int(courses.of_item[attempt.run]), []).append(attempt)
        if attempt.progress != LOOKED:  # whoever is enrolled has no need to join
            unavailable[attempt.run] = not_open[attempt.run]
    request = replace(request, unavailable=unavailable)
    # What is assigned is due, even if the learner has dismissed it or lacks a prerequisite.
    is_eligible, is_visible = eligible_items(index, learner, request), index.rules.visible(learner, request.unavailable)
    found = []
    for course, attempts in by_course.items():
        if (current := _to_continue(attempts)) is None:
            continue
        kind = "assigned" if current.mark == ASSIGNED else _KINDS[current.progress]
        is_open = is_visible if kind == "assigned" else is_eligible
        run = current.run if is_open[0, current.run] else newest_runs(courses, np.array([[course]]), is_open).item()
        if run != NONE and not any(each.run == run and each.progress in _LEFT for each in attempts):
            found.append((_WORTH[kind] * (1 + np.log(touches[course])) / np.sqrt(1 + current.age), run, kind))
    best = sorted(found, key=lambda each: (-each[0], each[1]))[: request.k]
    return Lists.of_one([each[1] for each in best], [each[0] for each in best], [Reason(each[2]) for each in best])


def _to_continue(attempts: list[_Attempt]) -> _Attempt | None:
    """Of the runs of one course, latest first. Once it is finished, only enrolling again brings it back."""
    is_course_finished = any(each.is_finished for each in attempts)
    for each in attempts:
        if each.progress in _LEFT:
            continue
        if each.mark == UNWANTED:
            return None
        if each.progress in (ENROLLED, STARTED) and (each.mark == ASSIGNED or not each.is_finished):
            return each
        if each.is_finished:
            return None
        if not is_course_finished:
            return each
    return None


def _attempts(history: Histories, marks: Ints, is_tracked: Bools) -> list[_Attempt]:
    """Latest first. Being given a course long after finishing it begins a new attempt."""
    events, is_finished = history.events, finished_items(history, is_tracked)
    latest, finished_at = dict[int, tuple[int, int]](), dict[int, float]()
    columns = (each.tolist() for each in (events.items, events.types, events.times, marks))
    for item, kind, when, mark in zip(*columns, strict=True):
        progress, _ = latest.pop(item, (UNTOUCHED, CHOSEN))
        is_given = mark == ASSIGNED and AFTER[UNTOUCHED, kind] == ENROLLED
        if is_given and when - finished_at.get(item, np.inf) >= MIN_RETAKE_GAP:
            progress = UNTOUCHED
            del finished_at[item]
        if AFTER[UNTOUCHED, kind] >= COMPLETED:
            finished_at[item] = when
        latest[item] = int(AFTER[progress, kind]), mark
    return [
        _Attempt(item, progress, bool(is_finished[item]), mark, age)
        for age, (item, (progress, mark)) in enumerate(reversed(latest.items()))
    ]
