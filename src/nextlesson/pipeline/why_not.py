"""Why an item is not on someone's list."""

from dataclasses import dataclass

import numpy as np

from nextlesson.data.progress import UNTOUCHED, is_met, progress_of
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.filter import dismissed_items
from nextlesson.pipeline.learners import LearnerBatch


@dataclass(frozen=True)
class Obstacles:
    """With none of them, other items simply rank higher."""

    is_taken: bool
    is_dismissed: bool
    is_hidden: bool
    opens: float | None  # if that is still to come
    is_closed: bool
    audience: str | None  # if the learner is outside it
    missing: list[list[int]]  # the groups of prerequisites that are not met

    def __bool__(self) -> bool:
        return any(vars(self).values())


def obstacles(index: CatalogueIndex, learner: LearnerBatch, item: int, now: float) -> Obstacles:
    catalogue, rules = index.catalogue, index.rules
    progress = progress_of(learner.queries.histories, len(catalogue))
    is_done, is_outside = is_met(progress, rules.is_tracked), rules.locked(learner, audiences_only=True)[0, item]
    return Obstacles(
        is_taken=bool(progress[item] != UNTOUCHED),
        is_dismissed=bool(dismissed_items(catalogue, learner)[0, item]),
        is_hidden=bool(catalogue.is_hidden[item]),
        opens=float(catalogue.opens[item]) if now < catalogue.opens[item] else None,
        is_closed=bool(now >= catalogue.closes[item]),
        audience=catalogue.column("audience")[item] if is_outside else None,
        missing=[group for group in rules.needs.get(item, ()) if not np.any(is_done[group])],
    )
