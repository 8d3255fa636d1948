"""Items whose titles, descriptions and tags are similar to those of the learner's latest items."""

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import NONE, Arrays, Floats, Ints
from nextlesson.data.log import Log
from nextlesson.models.base import Run, Settings
from nextlesson.models.features.bags import Bags
from nextlesson.models.features.recency import LAST_VISITED, SESSION
from nextlesson.models.features.text import item_terms
from nextlesson.models.signals.neighbours import NeighbourSignal, terms_of

MAX_NEIGHBOURS = 50
MIN_SIMILARITY = 0.15  # for a reason
MAX_ITEMS_PER_TERM = 2_000  # a commoner term says little, and would make the search quadratic


class Content(NeighbourSignal):
    score_terms = terms_of((LAST_VISITED, 0, 0.01))
    features = terms_of((LAST_VISITED, 0, 10), (SESSION, 0, 10))
    feature_count = len(features[0])
    similarity_channel = 0

    @classmethod
    def learn(cls, log: Log, settings: Settings, run: Run) -> Arrays:
        terms, term_count = item_terms(log.catalogue)
        order = np.argsort(terms.members, kind="stable")
        postings = Bags.of(terms.members[order], terms.rows[order], terms.weights[order], term_count)
        offsets, indices, weights = _nearest(*terms, *postings)
        return {"offsets": offsets, "members": indices, "weights": weights, "item_count": np.array([log.item_count])}

    def most_similar(self, poolings: Bags, items: Ints) -> Ints:
        """For each listed item, the item of the last session whose text is most like it, if that is close enough."""
        if not len(self.arrays["weights"]):
            return np.full(items.shape, NONE, np.int32)
        sources, links, _ = self.strongest(poolings, items, self.features)
        return np.where(self.arrays["weights"][links[0], 0] >= MIN_SIMILARITY, sources[0], NONE)


@compiled
def _nearest(
    offsets: Ints, terms: Ints, weights: Floats, posting_offsets: Ints, postings: Ints, posting_weights: Floats
) -> tuple[Ints, Ints, Floats]:
    count = len(offsets) - 1
    kept_offsets = np.zeros(count + 1, np.int64)
    indices, kept = np.empty(count * MAX_NEIGHBOURS, np.int32), np.empty((count * MAX_NEIGHBOURS, 1), np.float32)
    cosines, seen = np.zeros(count, np.float32), np.empty(count, np.int32)
    for item in range(count):
        found = 0
        for entry in range(offsets[item], offsets[item + 1]):
            begin, end = posting_offsets[terms[entry]], posting_offsets[terms[entry] + 1]
            for posting in range(begin, end if end - begin <= MAX_ITEMS_PER_TERM else begin):
                other = postings[posting]
                if other != item:
                    if cosines[other] == 0:
                        seen[found], found = other, found + 1
                    cosines[other] += weights[entry, 0] * posting_weights[posting, 0]
        negated = np.empty(found, np.float32)
        for at in range(found):
            negated[at], cosines[seen[at]] = -cosines[seen[at]], 0
        end = kept_offsets[item]
        threshold = np.partition(negated, MAX_NEIGHBOURS)[MAX_NEIGHBOURS] if found > MAX_NEIGHBOURS else np.float32(0)
        strong = np.flatnonzero(negated <= threshold)
        for at in strong[np.argsort(negated[strong])[:MAX_NEIGHBOURS]]:
            indices[end], kept[end, 0], end = seen[at], -negated[at], end + 1
        kept_offsets[item + 1] = end
    return kept_offsets, indices[: kept_offsets[-1]], kept[: kept_offsets[-1]]
