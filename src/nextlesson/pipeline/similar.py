"""The items most like one item, under the pipeline's own filter."""

import numpy as np

from nextlesson.data.arrays import Floats
from nextlesson.models.base import AnyScorer, Candidates
from nextlesson.models.top_k import exclude_taken, picked
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.filter import eligible_items
from nextlesson.pipeline.learners import LearnerBatch
from nextlesson.pipeline.rank import rank
from nextlesson.pipeline.request import Request
from nextlesson.pipeline.results import Lists
from nextlesson.pipeline.runs import by_course, newest_runs
from nextlesson.pipeline.wording import Reason

NEW_ITEM_WEIGHT = 0.5  # text alone is weaker evidence of similarity than what learners did


def similar(scorer: AnyScorer, index: CatalogueIndex, learner: LearnerBatch, request: Request, item: int) -> Lists:
    courses, is_eligible = index.courses, eligible_items(index, learner, request)
    scores = _similarity(scorer, index, int(courses.of_item[item]))[None]
    exclude_taken(scores, learner.recorded, courses.of_item)
    ranking = rank(Candidates(scores), np.zeros(0, np.int32), index, by_course(courses, is_eligible), int(request.k))
    may_name = index.rules.visible(learner, request.unavailable)[0, item]
    reasons = Reason("similar", index.catalogue.labels[item][0]) if may_name else Reason("related"), Reason("popular")
    codes, runs = (
        ranking.is_fallback[0, ranking.items].astype(np.int32),
        newest_runs(courses, ranking.items, is_eligible),
    )
    return Lists(runs, picked(ranking.scores, ranking.items), codes, reasons.__getitem__)


def _similarity(scorer: AnyScorer, index: CatalogueIndex, item: int) -> Floats:
    """By item. Text decides for new items, of which the scorer knows nothing. NaN where nothing can tell."""
    scores, is_new = np.full(len(index.catalogue), np.nan, np.float32), index.is_new[item]
    if not is_new and (learnt := scorer.similarity(item)) is not None:
        scores[: len(learnt)] = learnt
    if (others := np.arange(len(scores)) if is_new else index.new_items.items).size:
        by_text = index.content.between(np.array([item]), others)[0]
        scores[others] = np.where(by_text > 0, by_text * (1 if is_new else NEW_ITEM_WEIGHT), np.nan)
    return scores
