"""Stage 4: new items, which the scorer knows nothing of. Those that suit a learner take reserved places."""

from dataclasses import replace

import numpy as np

from nextlesson.data.arrays import NONE, Floats, Ints
from nextlesson.models.base import AnyScorer
from nextlesson.models.top_k import exclude_taken, picked, put, top_k
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.item_cold_start import MIN_AFFINITY
from nextlesson.pipeline.learners import LearnerBatch
from nextlesson.pipeline.rank import Ranking

GAP = 3  # other items before each reserved place, which makes those the fourth, the eighth, and so on


def add_new_items(ranking: Ranking, scorer: AnyScorer, index: CatalogueIndex, learners: LearnerBatch) -> Ranking:
    new, histories, k = index.new_items.items, learners.queries.histories, ranking.items.shape[1]
    is_unscored = new >= len(index.popularity) * scorer.reads_text
    if not is_unscored.any():
        return ranking
    affinity = np.full(ranking.scores.shape, -np.inf, np.float32)
    # A new item that many are taking earns a place whatever its text.
    affinity[:, new] = np.where(is_unscored, index.new_items.affinity(histories) + index.new_item_trend, -np.inf)
    exclude_taken(affinity, learners.recorded, index.courses.of_item)
    _score(ranking.scores, affinity, new)

    chosen = top_k(affinity, min(k, len(new)), ranking.is_eligible)
    order = np.arange(chosen.shape[1])
    new_places = np.where(picked(affinity, chosen) >= MIN_AFFINITY, GAP * (order + 1) - 0.5, k + order)
    items = np.hstack([ranking.items, chosen])
    places = np.hstack([np.broadcast_to(np.arange(k), ranking.items.shape), new_places])
    merged = np.argsort(np.where(items == NONE, np.inf, places), axis=1, kind="stable")[:, :k]
    return replace(ranking, items=np.take_along_axis(items, merged, axis=1))


def _score(scores: Floats, affinity: Floats, new: Ints) -> None:
    """On the model's scale: between the neighbours of an item's place in the unfiltered ranking, or else at its end."""
    own = affinity[:, new]
    suited = top_k(own, int((own >= MIN_AFFINITY).sum(axis=1).max(initial=0)), own >= MIN_AFFINITY)
    ascending, last = np.sort(scores, axis=1), (scores > -np.inf).sum(axis=1, keepdims=True) - 1

    def score_at(places: Ints) -> Floats:
        return np.where(last < 0, 0, np.take_along_axis(ascending, -1 - np.minimum(places, last), axis=1))

    places = GAP * np.arange(1, suited.shape[1] + 1)
    found = np.where(own > -np.inf, np.minimum(score_at(last), 0), scores[:, new])
    put(found, suited, (score_at(places - 1) + score_at(places)) / 2)
    scores[:, new] = found
