"""What the network and the signals say about a batch: a mix that covers every item, and details on the best few.

In a large catalogue the search is narrowed: the signals' neighbour lists name a pool, and the network scores only that.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nextlesson.data.arrays import Floats, Ints
from nextlesson.data.log import Queries
from nextlesson.models.features.context import context_of
from nextlesson.models.features.recency import recency_bags
from nextlesson.models.neural.wide_sequence import WideSequence
from nextlesson.models.signals.base import Signal
from nextlesson.models.signals.content import Content
from nextlesson.models.signals.series import Series
from nextlesson.models.signals.starters import Starters
from nextlesson.models.signals.transitions import Transitions
from nextlesson.models.signals.trending import DAY, Trending
from nextlesson.models.top_k import NONE, picked

SIGNALS: Mapping[str, type[Signal]] = {
    "transitions": Transitions,
    "trending": Trending,
    "starters": Starters,
    "content": Content,
    "series": Series,
}
BLEND, NETWORK = 0, 1  # the first two features
NETWORK_SHARE_FOR_NEWCOMERS = 0.2
SHORTLIST, POOL = 50, 150


@dataclass(frozen=True)
class Retrievers:
    network: WideSequence
    signals: Mapping[str, Signal]
    is_narrowed: bool

    @property
    def width(self) -> int:
        """How many eligible items `CandidateGenerator.score_candidates` wants."""
        return POOL if self.is_narrowed else SHORTLIST


class ScoredCandidates(NamedTuple):
    """A row of candidates per query, by falling mix."""

    items: Ints
    blend: Floats
    probabilities: Floats  # the network's
    places: Ints | None = None  # where each stood before, if the order has changed

    def shortlist(self) -> "ScoredCandidates":
        return ScoredCandidates(self.items[:, :SHORTLIST], self.blend[:, :SHORTLIST], self.probabilities[:, :SHORTLIST])


class CandidateGenerator:
    def __init__(self, sources: Retrievers, queries: Queries) -> None:
        self._retrievers, self._queries = sources, queries
        self._poolings = recency_bags(queries.histories, count := sources.network.item_count)
        self._probabilities = None if sources.is_narrowed else sources.network.score(queries)
        self.blend = (
            np.zeros((len(queries), count), np.float32) if self._probabilities is None else self._probabilities.copy()
        )
        for signal in sources.signals.values():
            signal.add_scores(queries, self._poolings, self.blend)

        self.is_newcomer = queries.histories.lengths == 0
        self._starting = np.flatnonzero(self.is_newcomer & ("starters" in sources.signals))
        if len(rows := self._starting):
            self.blend[rows] = (1 - NETWORK_SHARE_FOR_NEWCOMERS) * sources.signals["starters"].score(queries[rows])
            if self._probabilities is not None:
                self.blend[rows] += NETWORK_SHARE_FOR_NEWCOMERS * self._probabilities[rows]

    def score_candidates(self, candidates: Ints) -> ScoredCandidates:
        """`candidates` are the best eligible items of `blend`, in its order."""
        blend = picked(self.blend, candidates)
        if self._probabilities is not None:
            return ScoredCandidates(candidates, blend, picked(self._probabilities, candidates))
        probabilities = np.zeros_like(blend)
        probabilities[:, :POOL] = self._retrievers.network.score_among(self._queries, candidates[:, :POOL])
        probabilities[self._starting] *= NETWORK_SHARE_FOR_NEWCOMERS
        blend += probabilities
        order = np.arange(len(blend))[:, None], np.argsort(-blend, axis=1, kind="stable")
        return ScoredCandidates(candidates[order], blend[order], probabilities[order], order[1])

    def describe(self, shortlist: ScoredCandidates) -> tuple[Floats, Floats]:
        """Features by query and candidate, and the context by query."""
        signals, items = self._retrievers.signals.values(), np.array(shortlist.items, np.int32, order="C")
        if (is_padding := items == NONE).any():  # stand in a taken or barred item, which cannot also be on the list
            items[is_padding] = self.blend.argmin(axis=1)[np.nonzero(is_padding)[0]]

        features = np.ones((*items.shape, 2 + sum(signal.feature_count for signal in signals)), np.float32)
        features[:, :, BLEND] += 2_000 * shortlist.blend
        features[:, :, NETWORK] += 20_000 * shortlist.probabilities
        first = 2
        for signal in signals:
            signal.add_features(self._queries, self._poolings, items, features, first)
            first += signal.feature_count
        np.log(features, out=features)

        context = context_of(self._queries.histories, self._retrievers.network.arrays["rating_scale"])
        return features, np.concatenate(
            [context, features[:, :1, BLEND] / 2, *self._staleness()], axis=1, dtype=np.float32
        )

    def _staleness(self) -> list[Floats]:
        """How long before the end of the log the learner was last seen, and whether it was after the end."""
        trending = self._retrievers.signals.get("trending")
        if not isinstance(trending, Trending) or not len(self._retrievers.network.arrays["eras"]):
            return []
        days = (trending.now - trending.moments(self._queries)[:, None]) / DAY
        return [np.arcsinh(np.maximum(days, 0)) / 2, (days < 0).astype(np.float32)]
