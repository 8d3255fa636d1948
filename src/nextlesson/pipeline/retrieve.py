"""Stage 1: first-stage scores for all items, and each learner's shortlist for the ranker.

No rule or filter is applied yet, which is why none of them can change a score.
"""

import numpy as np

from nextlesson.data.arrays import Ints
from nextlesson.models.base import AnyScorer, Candidates
from nextlesson.models.top_k import exclude_taken, top_k
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.learners import LearnerBatch


def retrieve(scorer: AnyScorer, index: CatalogueIndex, learners: LearnerBatch) -> tuple[Candidates, Ints]:
    """Taken courses are no candidates, and new ones have a stage of their own. Both score minus infinity."""
    candidates, new = scorer.retrieve(index.as_known(learners.queries)), index.new_items.items
    exclude_taken(candidates.scores, learners.recorded, index.courses.of_item)
    if len(new) and not scorer.reads_text:
        candidates.scores[:, new[new < len(index.popularity)]] = -np.inf
    return candidates, top_k(candidates.scores, candidates.shortlist_size)
