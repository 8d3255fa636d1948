"""The way from where a learner stands to a goal, through the prerequisites that they have not met."""

import numpy as np

from nextlesson.data.arrays import Bools, Floats
from nextlesson.data.prerequisites import PrerequisiteGroups
from nextlesson.errors import InputError
from nextlesson.models.base import AnyScorer
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.filter import dismissed_items
from nextlesson.pipeline.learners import LearnerBatch
from nextlesson.pipeline.new_items import add_new_items
from nextlesson.pipeline.rank import rank
from nextlesson.pipeline.results import Lists
from nextlesson.pipeline.retrieve import retrieve
from nextlesson.pipeline.runs import by_course, own_runs
from nextlesson.pipeline.wording import Reason


def path_to(scorer: AnyScorer, index: CatalogueIndex, learner: LearnerBatch, unavailable: Bools, goal: int) -> Lists:
    courses, ids = index.courses, index.catalogue.ids
    is_visible = index.rules.visible(learner, unavailable)
    ranking = rank(*retrieve(scorer, index, learner), index, by_course(courses, is_visible), 1)
    scores = add_new_items(ranking, scorer, index, learner).scores[0]
    steps = Router(index, learner, is_visible, scores).steps_to(int(courses.of_item[goal]))
    if steps is None:
        raise InputError(
            f"There is no path to {ids[goal]!r}: it, or something it requires, is not open to this learner."
        )
    listed = own_runs(courses, np.array([[*steps]], np.int32), is_visible, learner.recorded)[0].tolist()
    runs = dict(zip(steps, listed, strict=True))
    reasons = [
        Reason("goal") if step == purpose else Reason("needed", ids[runs[purpose]]) for step, purpose in steps.items()
    ]
    return Lists.of_one(listed, np.where(scores == -np.inf, 0, scores)[[*steps]].tolist(), reasons)


class Router:
    """Finds one learner's way to any course. `scores` are theirs, by course."""

    def __init__(self, index: CatalogueIndex, learner: LearnerBatch, is_visible: Bools, scores: Floats) -> None:
        rules = index.rules
        self._needs, self._is_met, self._is_finished = rules.needs, rules.met_by(learner), rules.finished_by(learner)
        self._is_visible = by_course(index.courses, is_visible)[0]
        self._scores = np.where(scores == -np.inf, np.inf, scores)  # a begun course has none, and is nearest to done
        # How many dismissed courses it takes to finish each course; infinite if it cannot be reached.
        self._costs = np.where(self._is_met, 0, np.where(self._is_visible, dismissed_items(index, learner)[0], np.inf))
        for course, groups in self._needs.items():  # a course comes after those that it needs
            self._costs[course] += 0 if self._is_met[course] else sum(self._costs[group].min() for group in groups)

    def steps_to(self, goal: int) -> dict[int, int] | None:
        """From each step, in order, to the course that needs it. None if there is no way."""
        is_done = self._is_met.copy()
        is_done[goal] &= self._is_finished[goal]  # a look is enough for a prerequisite, not for a goal
        if is_done[goal]:
            return {}
        if not self._is_visible[goal] or any(self._costs[group].min() == np.inf for group in self._needs.get(goal, ())):
            return None
        return _steps(goal, self._needs, is_done, self._costs, self._scores)


def _steps(goal: int, needs: PrerequisiteGroups, is_done: Bools, costs: Floats, scores: Floats) -> dict[int, int]:
    """Of the cheapest alternatives, the best scored wins."""
    steps, pending = dict[int, int](), [(goal, goal)]
    while pending:
        item, purpose = pending[-1]
        groups = [] if is_done[item] else [group for group in needs.get(item, ()) if not is_done[group].any()]
        # What is needed in any case comes first, because it may settle a choice too.
        options = [(len(group) > 1, costs[each], -scores[each], each) for group in groups for each in group]
        if options:
            pending.append((min(options)[-1], item))
        elif not is_done[pending.pop()[0]]:
            steps[item], is_done[item] = purpose, True
    return steps
