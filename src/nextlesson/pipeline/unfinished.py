"""The "continue" list: what a learner has touched and not finished."""

import numpy as np

from nextlesson.data.progress import ENROLLED, FAILED, LOOKED, PASSED, STARTED, progress_of
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.filter import eligible_items
from nextlesson.pipeline.learners import LearnerBatch
from nextlesson.pipeline.request import Request
from nextlesson.pipeline.results import Lists
from nextlesson.pipeline.wording import Reason

# By progress: how much it is worth resuming, and the kind of reason.
_UNFINISHED = {LOOKED: (1.0, "looked"), ENROLLED: (2.0, "started"), STARTED: (3.0, "started"), FAILED: (3.0, "failed")}
_WORTH = np.array([_UNFINISHED.get(progress, (0.0,))[0] for progress in range(PASSED + 1)])


def unfinished(index: CatalogueIndex, learner: LearnerBatch, request: Request) -> Lists:
    """Effort already spent counts, and so does being recent."""
    history, is_tracked = learner.queries.histories, index.rules.is_tracked
    progress, newest_first = progress_of(history, len(is_tracked)), history.events.items[history.flat()[1]][::-1]
    items, last_touch, touches = np.unique(newest_first, return_index=True, return_counts=True)
    is_rated = np.isin(items, history.latest_ratings()[1])  # where no outcome is recorded, a rating says "finished"
    scores = _WORTH[progress[items]] * (1 + np.log(touches)) / np.sqrt(1 + last_touch.argsort().argsort())
    scores[(is_rated & ~is_tracked[items]) | ~eligible_items(index, learner, request)[0, items]] = 0
    best = np.argsort(-scores, kind="stable")[: min(request.k, np.count_nonzero(scores))]
    reasons = [Reason(_UNFINISHED[each][1]) for each in progress[items[best]].tolist()]
    return Lists.of_one(items[best].tolist(), scores[best].tolist(), reasons)
