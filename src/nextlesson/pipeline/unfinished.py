"""The "continue" list: what a learner has touched or been given, and not finished."""

from dataclasses import replace

import numpy as np

from nextlesson.data.arrays import NONE, Ints
from nextlesson.data.choices import ASSIGNED
from nextlesson.data.event_types import EVENT_TYPES
from nextlesson.data.histories import Events
from nextlesson.data.item_usage import DAY
from nextlesson.data.log import Queries
from nextlesson.data.progress import AFTER, COMPLETED, ENROLLED, FAILED, LOOKED, STARTED, UNTOUCHED, finished_items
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
_ASSIGN = EVENT_TYPES.index("assign")


def unfinished(index: CatalogueIndex, learner: LearnerBatch, request: Request) -> Lists:
    """Effort already spent counts, and so does being recent. A course is listed once, with the learner's own run."""
    history, courses = learner.recorded.compacted(), index.courses
    marks, events = index.choices.marks(Queries(history, learner.queries.attributes)), history.events
    progress, is_finished = _current_progress(events), finished_items(history, index.rules.is_tracked)
    is_course_finished, touches = courses.in_any_run(is_finished), np.bincount(courses.of_item[events.items])
    # What is assigned is due whether or not the learner wants to see it.
    is_wanted, is_open = (eligible_items(index, each, request) for each in (learner, replace(learner, preferences=())))
    found, settled = list[tuple[float, int, str]](), set[int]()
    for age, (run, at) in enumerate(_last_events(events.items)):
        course, kind, is_assigned = int(courses.of_item[run]), _KINDS.get(progress[run]), marks[at] == ASSIGNED
        is_retake = progress[run] in (ENROLLED, STARTED) and (is_assigned or not is_finished[run])
        if course in settled or (is_course_finished[course] and not is_retake and not is_finished[run]):
            continue
        if kind is None or (is_finished[run] and not is_retake):
            settled.update([course] * int(is_finished[run]))  # leaving one run says nothing of the others
            continue
        settled.add(course)
        kind, is_listed = ("assigned", is_open) if is_assigned else (kind, is_wanted)
        run = run if is_listed[0, run] else newest_runs(courses, np.array([[course]]), is_listed).item()
        if run != NONE and (is_assigned or marks[at] < ASSIGNED):
            found.append((_WORTH[kind] * (1 + np.log(touches[course])) / np.sqrt(1 + age), run, kind))
    best = sorted(found, key=lambda each: (-each[0], each[1]))[: request.k]
    return Lists.of_one([each[1] for each in best], [each[0] for each in best], [Reason(each[2]) for each in best])


def _last_events(items: Ints) -> list[tuple[int, int]]:
    """Each item with the position of its last event, latest first."""
    distinct, from_end = np.unique(items[::-1], return_index=True)
    return [(int(distinct[each]), len(items) - 1 - int(from_end[each])) for each in np.argsort(from_end)]


def _current_progress(events: Events) -> dict[int, int]:
    """By item, in the learner's current attempt. For prerequisites, an earlier completion still counts."""
    progress, finished_at = dict[int, int](), dict[int, float]()
    for item, kind, time in zip(events.items.tolist(), events.types.tolist(), events.times.tolist(), strict=True):
        if kind == _ASSIGN and time - finished_at.get(item, np.inf) >= MIN_RETAKE_GAP:
            del progress[item], finished_at[item]
        progress[item] = int(AFTER[progress.get(item, UNTOUCHED), kind])
        if AFTER[UNTOUCHED, kind] >= COMPLETED:
            finished_at[item] = time
    return progress
