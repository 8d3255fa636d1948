"""Why an item is not on someone's list."""

from dataclasses import dataclass

import numpy as np

from nextlesson.data.progress import UNTOUCHED, progress_of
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
    is_unjoinable: bool
    audience: str | None  # if the learner is outside it
    missing: list[list[int]]  # the groups of prerequisites that are not met
    out_of_reach: list[list[int]]  # those of them in which every course is hidden or closed

    def __bool__(self) -> bool:
        return any(vars(self).values())


def obstacles(index: CatalogueIndex, learner: LearnerBatch, item: int, now: float) -> Obstacles:
    catalogue, rules = index.catalogue, index.rules
    is_taken = index.courses.in_any_run(progress_of(learner.recorded, len(catalogue)) != UNTOUCHED)
    is_done, is_outside = rules.met_by(learner), rules.locked(learner, audiences_only=True)[0, item]
    missing = [group for group in rules.needs_by_run.get(item, ()) if not is_done[group].any()]
    is_offered = index.courses.in_any_run(~catalogue.not_open(now, np.inf))
    return Obstacles(
        is_taken=bool(is_taken[item]),
        is_dismissed=bool(dismissed_items(index, learner)[0, item]),
        is_hidden=bool(catalogue.is_hidden[item]),
        opens=float(catalogue.opens[item]) if now < catalogue.opens[item] else None,
        is_closed=bool(now >= catalogue.closes[item]),
        is_unjoinable=bool(catalogue.is_unjoinable[item]),
        audience=catalogue.column("audience")[item] if is_outside else None,
        missing=missing,
        out_of_reach=[group for group in missing if not is_offered[group].any()],
    )
