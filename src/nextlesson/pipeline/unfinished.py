"""The second list: what a learner has touched and not finished."""

import numpy as np

from nextlesson.data.arrays import Bools, Floats, Ints
from nextlesson.data.histories import Histories
from nextlesson.data.progress import ENROLLED, FAILED, LOOKED, PASSED, STARTED, progress_of

# Standing, how much it is worth resuming, and the kind of reason.
_UNFINISHED = {LOOKED: (1.0, "looked"), ENROLLED: (2.0, "started"), STARTED: (3.0, "started"), FAILED: (3.0, "failed")}
_WORTH = np.array([_UNFINISHED.get(progress, (0.0,))[0] for progress in range(PASSED + 1)])


def unfinished(history: Histories, is_tracked: Bools) -> tuple[Ints, Floats, list[str]]:
    """Items, best first, with scores and kinds of reason. Effort already spent counts, and so does being recent."""
    progress, (_, at) = progress_of(history, len(is_tracked)), history.flat()
    newest_first = history.events.items[at][::-1]
    items, last_touch, touches = np.unique(newest_first, return_index=True, return_counts=True)
    is_rated = np.isin(items, history.latest_ratings()[1])  # where no outcome is recorded, a rating says "finished"
    scores = _WORTH[progress[items]] * (1 + np.log(touches)) / np.sqrt(1 + last_touch.argsort().argsort())
    scores[is_rated & ~is_tracked[items]] = 0
    best = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
    return items[best], scores[best], [_UNFINISHED[each][1] for each in progress[items[best]].tolist()]
