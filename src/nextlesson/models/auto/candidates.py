"""Candidate generation for `auto`: a blend of the network and the signals, and the ranker's features for the best few.

In a large catalogue the search is narrowed: the signals choose a pool of candidates, and the network scores only those.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nextlesson.data.arrays import NONE, Arrays, Floats, Ints, unnested
from nextlesson.data.attributes import AttributeSchema
from nextlesson.data.log import Queries
from nextlesson.models.base import Settings
from nextlesson.models.features.context import context_of
from nextlesson.models.features.recency import recency_bags
from nextlesson.models.neural.wide_network import WideSettings
from nextlesson.models.neural.wide_sequence import WideSequence
from nextlesson.models.signals.base import Signal
from nextlesson.models.signals.content import Content
from nextlesson.models.signals.series import Series
from nextlesson.models.signals.starters import Starters
from nextlesson.models.signals.transitions import Transitions
from nextlesson.models.signals.trending import DAY, Trending
from nextlesson.models.top_k import picked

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

    @classmethod
    def of(cls, arrays: Arrays, settings: WideSettings, schema: AttributeSchema, device: str) -> "Retrievers":
        stored = {name: unnested(name, arrays) for name in SIGNALS}
        signals = {name: SIGNALS[name](Settings(), own, schema) for name, own in stored.items() if own}
        network = WideSequence(settings, unnested("network", arrays), schema, device)
        return cls(network, signals, bool(arrays["is_narrowed"].item()))

    @property
    def width(self) -> int:
        """How many candidates `CandidateGenerator.score_candidates` takes."""
        return POOL if self.is_narrowed else SHORTLIST


class ScoredCandidates(NamedTuple):
    """A row of candidates per query, by falling blend."""

    items: Ints
    blend: Floats
    probabilities: Floats  # the network's

    def shortlist(self) -> "ScoredCandidates":
        return ScoredCandidates(self.items[:, :SHORTLIST], self.blend[:, :SHORTLIST], self.probabilities[:, :SHORTLIST])


class CandidateGenerator:
    def __init__(self, retrievers: Retrievers, queries: Queries) -> None:
        self._retrievers, self._queries = retrievers, queries
        self._poolings = recency_bags(queries.histories, count := retrievers.network.item_count)
        self._probabilities = None if retrievers.is_narrowed else retrievers.network.score(queries)
        shape = len(queries), count
        self.blend: Floats = np.zeros(shape, np.float32) if self._probabilities is None else self._probabilities.copy()
        for signal in retrievers.signals.values():
            signal.add_scores(queries, self._poolings, self.blend)

        self.is_newcomer = queries.histories.lengths == 0
        self._starting = np.flatnonzero(self.is_newcomer & ("starters" in retrievers.signals))
        if len(rows := self._starting):
            self.blend[rows] = (1 - NETWORK_SHARE_FOR_NEWCOMERS) * retrievers.signals["starters"].score(queries[rows])
            if self._probabilities is not None:
                self.blend[rows] += NETWORK_SHARE_FOR_NEWCOMERS * self._probabilities[rows]

    def score_candidates(self, candidates: Ints) -> ScoredCandidates:
        """`candidates` are the best untaken items of `blend`, in its order."""
        blend = picked(self.blend, candidates)
        if self._probabilities is not None:
            return ScoredCandidates(candidates, blend, picked(self._probabilities, candidates))
        probabilities = self._retrievers.network.score_among(self._queries, self._poolings, candidates)
        probabilities[self._starting] *= NETWORK_SHARE_FOR_NEWCOMERS
        blend += probabilities
        order = np.arange(len(blend))[:, None], np.argsort(-blend, axis=1, kind="stable")
        return ScoredCandidates(candidates[order], blend[order], probabilities[order])

    def features(self, shortlist: ScoredCandidates) -> tuple[Floats, Floats]:
        """Features by query and candidate, and the context by query."""
        signals, items = self._retrievers.signals.values(), np.array(shortlist.items, np.int32, order="C")
        if (is_padding := items == NONE).any():  # a taken item stands in, since it cannot also be a candidate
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
        top_score = features[:, :1, BLEND] / 2
        return features, np.concatenate([context, top_score, *self._staleness()], axis=1, dtype=np.float32)

    def _staleness(self) -> list[Floats]:
        """Context features: the time from the learner's last event to the log's end, and whether it is negative."""
        trending = self._retrievers.signals.get("trending")
        if not isinstance(trending, Trending) or not len(self._retrievers.network.arrays["eras"]):
            return []
        days = (trending.now - trending.query_times(self._queries)[:, None]) / DAY
        return [np.arcsinh(np.maximum(days, 0)) / 2, (days < 0).astype(np.float32)]
