"""Stage 6: reordering a list so that the parts of one series do not fill it, and the cut to k."""

from dataclasses import replace

import numpy as np

from nextlesson.data.arrays import NONE
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.rank import Ranking
from nextlesson.pipeline.request import Request

POOL = 40  # only the best of a list are reordered
STRENGTH = 3.0


def pool_size(request: Request) -> int:
    """How many items the earlier stages must supply."""
    return int(max(request.k, POOL) if request.variety else request.k)


def diversify(ranking: Ranking, index: CatalogueIndex, request: Request) -> Ranking:
    """Place by place, the item whose rank best outweighs its similarity to those before it. The first stays first."""
    if not request.variety:
        return ranking
    pool, items = ranking.items[:, :POOL], ranking.items.copy()
    distinct, at = np.unique(pool, return_inverse=True)
    similarity, rows = index.content.between(distinct.clip(min=0), distinct.clip(min=0)), np.arange(len(pool))
    worth = np.where(pool == NONE, -1e9, -np.log1p(np.arange(pool.shape[1])))
    for place in range(min(request.k, pool.shape[1])):
        best = worth.argmax(axis=1)
        items[:, place] = pool[rows, best]
        worth -= STRENGTH * request.variety * similarity[at[rows, best][:, None], at]
        worth[rows, best] = -np.inf
    return replace(ranking, items=np.ascontiguousarray(items[:, : request.k]))
