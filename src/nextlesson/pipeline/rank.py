"""Stage 3: the final scores, and each learner's best eligible items."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Bools, Floats, Ints
from nextlesson.models.base import Candidates
from nextlesson.models.top_k import top_k
from nextlesson.pipeline.catalogue_index import CatalogueIndex

_TINY = 1e-9


@dataclass(frozen=True)
class Ranking:
    """Later stages choose and reorder `items`. An item's score stays in `scores`, wherever the item goes."""

    items: Ints  # a row for each learner, padded with NONE
    scores: Floats  # by learner and item; minus infinity for a taken item
    is_fallback: Bools  # by learner and item: the score comes from popularity
    is_eligible: Bools
    topics: Mapping[tuple[int, int], str] = field(default_factory=dict)  # by row and item: the interest that it matches
    goals: Mapping[tuple[int, int], int] = field(default_factory=dict)  # or the locked match that it is a step towards


def rank(candidates: Candidates, shortlist: Ints, index: CatalogueIndex, is_eligible: Bools, k: int) -> Ranking:
    scores = candidates.rerank(shortlist) if candidates.rerank else candidates.scores
    is_fallback = np.zeros(scores.shape, np.bool_) if candidates.is_popular is None else candidates.is_popular
    if not candidates.rerank:  # a two-stage model scores every item
        popularity = index.popularity_of_all[: scores.shape[1]]
        _fall_back(scores, popularity, popularity / (1 + popularity.max(initial=0)) - 1, is_fallback)
    if len(poor := index.poorly_rated):
        _demote(scores, poor)
    if added := len(index.catalogue) - scores.shape[1]:
        scores = np.hstack([scores, np.full((len(scores), added), -np.inf, np.float32)])
        is_fallback = np.hstack([is_fallback, np.zeros((len(scores), added), np.bool_)])
    return Ranking(top_k(scores, k, is_eligible), scores, is_fallback, is_eligible)


def _demote(scores: Floats, items: Ints) -> None:
    """Below every other item, however many have taken them."""
    is_untaken = scores > -np.inf
    lowest = scores.min(axis=1, keepdims=True, where=is_untaken, initial=np.finfo(np.float32).max)
    below = lowest - np.abs(lowest) / 2 - _TINY * (lowest <= 0)
    scores[:, items] = np.where(is_untaken[:, items], below, -np.inf)


@compiled
def _fall_back(scores: Floats, popularity: Floats, below_zero: Floats, is_fallback: Bools) -> None:
    """Popularity takes the place of NaN. In a row that has other scores, it is scaled to lie below them."""
    for row in range(len(scores)):
        lowest, is_scored = np.float32(0), False
        for item in range(len(popularity)):
            score = scores[row, item] if scores[row, item] > -np.inf else np.float32(0)
            lowest, is_scored = min(lowest, score), is_scored | (scores[row, item] > -np.inf)
        for item in range(len(popularity)):
            is_missing, stand_in = (
                np.isnan(scores[row, item]),
                lowest + below_zero[item] if is_scored else popularity[item],
            )
            scores[row, item] = stand_in if is_missing else scores[row, item]
            is_fallback[row, item] |= is_missing
