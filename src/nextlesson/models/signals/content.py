"""Items whose titles, descriptions and tags are like those that the learner has just been to."""

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Arrays, Floats, Ints
from nextlesson.data.log import Log
from nextlesson.models.base import Run, Settings
from nextlesson.models.features.bags import Bags
from nextlesson.models.features.recency import LAST_VISITED, SESSION
from nextlesson.models.features.text import item_terms
from nextlesson.models.signals.neighbours import NeighbourSignal

MAX_NEIGHBOURS = 50
MAX_HOLDERS = 2_000  # a commoner term says little, and would make the search quadratic


class Content(NeighbourSignal):
    score_terms = ((LAST_VISITED, 0, 0.01),)
    features = ((LAST_VISITED, 0, 10), (SESSION, 0, 10))
    feature_count = len(features)
    similarity_channel = 0

    @classmethod
    def learn(cls, log: Log, settings: Settings, run: Run) -> Arrays:
        terms, term_count = item_terms(log.catalogue)
        order = np.argsort(terms.members, kind="stable")
        holders = Bags.of(terms.members[order], terms.rows[order], terms.weights[order], term_count)
        offsets, members, weights = _nearest(*terms, *holders)
        return {"offsets": offsets, "members": members, "weights": weights, "item_count": np.array([log.item_count])}


@compiled
def _nearest(
    offsets: Ints, terms: Ints, weights: Floats, holder_offsets: Ints, holders: Ints, holder_weights: Floats
) -> tuple[Ints, Ints, Floats]:
    count = len(offsets) - 1
    kept_offsets = np.zeros(count + 1, np.int64)
    members, kept = np.empty(count * MAX_NEIGHBOURS, np.int32), np.empty((count * MAX_NEIGHBOURS, 1), np.float32)
    cosines, met = np.zeros(count, np.float32), np.empty(count, np.int32)
    for item in range(count):
        found = 0
        for entry in range(offsets[item], offsets[item + 1]):
            begin, end = holder_offsets[terms[entry]], holder_offsets[terms[entry] + 1]
            for holder in range(begin, end if end - begin <= MAX_HOLDERS else begin):
                other = holders[holder]
                if other != item:
                    if cosines[other] == 0:
                        met[found], found = other, found + 1
                    cosines[other] += weights[entry, 0] * holder_weights[holder, 0]
        weakness = np.empty(found, np.float32)
        for at in range(found):
            weakness[at], cosines[met[at]] = -cosines[met[at]], 0
        end = kept_offsets[item]
        bar = np.partition(weakness, MAX_NEIGHBOURS)[MAX_NEIGHBOURS] if found > MAX_NEIGHBOURS else np.float32(0)
        strong = np.flatnonzero(weakness <= bar)
        for at in strong[np.argsort(weakness[strong])[:MAX_NEIGHBOURS]]:
            members[end], kept[end, 0], end = met[at], -weakness[at], end + 1
        kept_offsets[item + 1] = end
    return kept_offsets, members[: kept_offsets[-1]], kept[: kept_offsets[-1]]
