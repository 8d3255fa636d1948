"""The way from where a learner stands to a goal, through the prerequisites that they have not met."""

import numpy as np

from nextlesson.data.arrays import Bools, Floats
from nextlesson.data.prerequisites import PrerequisiteGroups
from nextlesson.data.progress import is_met, progress_of
from nextlesson.errors import InputError
from nextlesson.models.base import AnyScorer
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.filter import dismissed_items
from nextlesson.pipeline.learners import LearnerBatch
from nextlesson.pipeline.new_items import add_new_items
from nextlesson.pipeline.rank import rank
from nextlesson.pipeline.results import Lists
from nextlesson.pipeline.retrieve import retrieve
from nextlesson.pipeline.wording import Reason


def path_to(scorer: AnyScorer, index: CatalogueIndex, learner: LearnerBatch, unavailable: Bools, goal: int) -> Lists:
    rules, labels, count = index.rules, index.catalogue.labels, len(index.catalogue)
    is_seen = rules.may_see(learner, np.arange(count)[None], unavailable)
    is_done = is_met(progress_of(learner.queries.histories, count), rules.is_tracked)
    # How many dismissed items it takes to finish each item; infinite if it cannot be reached.
    costs = np.where(is_done, 0, np.where(is_seen, dismissed_items(index.catalogue, learner), np.inf)[0])
    for item, groups in rules.needs.items():  # an item comes after those that it needs
        costs[item] += 0 if is_done[item] else sum(costs[group].min() for group in groups)
    if costs[goal] == np.inf:
        raise InputError(
            f"There is no path to {labels[goal][0]!r}: it, or something it requires, is not open to this learner."
        )

    scores = add_new_items(rank(*retrieve(scorer, index, learner), index, is_seen, 1), scorer, index, learner).scores[0]
    is_begun = scores == -np.inf  # it has no score, and comes first, being the nearest to done
    steps = _steps(goal, rules.needs, is_done, costs, np.where(is_begun, np.inf, scores))
    reasons = [Reason("goal") if item == goal else Reason("needed", labels[steps[item]][0]) for item in steps]
    return Lists.of_one(list(steps), np.where(is_begun, 0, scores)[list(steps)].tolist(), reasons)


def _steps(goal: int, needs: PrerequisiteGroups, is_done: Bools, costs: Floats, scores: Floats) -> dict[int, int]:
    """From each step, in order, to the item that needs it. Of the cheapest alternatives, the best scored wins."""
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
