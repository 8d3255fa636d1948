"""The pipeline. Every interface, and every check on quality, gets its lists from `recommend`."""

import numpy as np

from nextlesson.batches import in_batches
from nextlesson.data.arrays import Floats, Ints
from nextlesson.models.base import AnyScorer
from nextlesson.models.top_k import picked
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.deduplication import deduplicated
from nextlesson.pipeline.diversify import diversify, pool_size
from nextlesson.pipeline.explain import Explainer
from nextlesson.pipeline.filter import eligible_items
from nextlesson.pipeline.interests import add_interests, all_topics
from nextlesson.pipeline.learners import LearnerBatch
from nextlesson.pipeline.new_items import add_new_items
from nextlesson.pipeline.rank import rank
from nextlesson.pipeline.request import Request
from nextlesson.pipeline.results import Lists
from nextlesson.pipeline.retrieve import retrieve
from nextlesson.pipeline.runs import by_course, newest_runs


def recommend(scorer: AnyScorer, index: CatalogueIndex, learners: LearnerBatch, request: Request) -> Lists:
    """An explained list for each learner. `learners` brings the histories and preferences, from any source."""
    distinct, original_rows = deduplicated(learners)
    explainer = Explainer(scorer, index, all_topics(distinct, request))

    def run_stages(rows: slice) -> tuple[Ints, Floats, Ints]:
        batch = distinct[rows]
        candidates, shortlist = retrieve(scorer, index, batch)
        is_eligible = eligible_items(index, batch, request)
        ranking = rank(candidates, shortlist, index, by_course(index.courses, is_eligible), pool_size(request))
        ranking = add_new_items(ranking, scorer, index, batch)
        ranking = add_interests(ranking, index, batch, request)
        ranking = diversify(ranking, index, request)
        reason_codes = explainer.explain(ranking, batch, request)
        return (
            newest_runs(index.courses, ranking.items, is_eligible),
            picked(ranking.scores, ranking.items),
            reason_codes,
        )

    parts = list(in_batches(run_stages, len(distinct), len(index.catalogue)))
    items, scores, codes = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    return Lists(items[original_rows], scores[original_rows], codes[original_rows], explainer.reason)
