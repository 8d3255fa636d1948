"""What the network and the signals say about a batch: a mix that covers every item, and details on the best few."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nextlesson.data.arrays import Floats, Ints
from nextlesson.data.log import Queries
from nextlesson.models.content import Content
from nextlesson.models.context import context_of
from nextlesson.models.recency import recency_bags
from nextlesson.models.series import Series
from nextlesson.models.signal import Signal
from nextlesson.models.starters import Starters
from nextlesson.models.transitions import Transitions
from nextlesson.models.trending import DAY, Trending
from nextlesson.models.wide_sequence import WideSequence
from nextlesson.ranking.candidates import NONE, picked

SIGNALS: Mapping[str, type[Signal]] = {
    "transitions": Transitions,
    "trending": Trending,
    "starters": Starters,
    "content": Content,
    "series": Series,
}
MIX, NETWORK = 0, 1  # the first two features
NETWORK_SHARE_FOR_NEWCOMERS = 0.2


@dataclass(frozen=True)
class Sources:
    network: WideSequence
    signals: Mapping[str, Signal]


class Evidence:
    def __init__(self, sources: Sources, queries: Queries) -> None:
        self._sources, self._queries = sources, queries
        self._chances = sources.network.score(queries)
        self._views = recency_bags(queries.histories, self._chances.shape[1])
        self.mix = self._chances.copy()
        for signal in sources.signals.values():
            signal.vote(queries, self._views, self.mix)

        self.is_newcomer = queries.histories.lengths == 0
        if self.is_newcomer.any() and "starters" in sources.signals:
            newcomers, share = np.flatnonzero(self.is_newcomer), NETWORK_SHARE_FOR_NEWCOMERS
            starters = sources.signals["starters"].score(queries[newcomers])
            self.mix[newcomers] = share * self._chances[newcomers] + (1 - share) * starters

    def describe(self, candidates: Ints) -> tuple[Floats, Floats]:
        """Features by query and candidate, and the context by query."""
        signals, mix = self._sources.signals.values(), picked(self.mix, candidates)
        items = np.array(candidates, np.int32, order="C")
        if (is_padding := items == NONE).any():  # stand in a taken or barred item, which cannot also be on the list
            items[is_padding] = self.mix.argmin(axis=1)[np.nonzero(is_padding)[0]]
        chances = picked(self._chances, items)

        features = np.ones((*items.shape, 2 + sum(signal.feature_count for signal in signals)), np.float32)
        features[:, :, MIX] += 2_000 * mix
        features[:, :, NETWORK] += 20_000 * chances
        first = 2
        for signal in signals:
            signal.describe(self._queries, self._views, items, features, first)
            first += signal.feature_count
        np.log(features, out=features)

        context = context_of(self._queries.histories, self._sources.network.arrays["rating_scale"])
        return features, np.concatenate(
            [context, features[:, :1, MIX] / 2, *self._staleness()], axis=1, dtype=np.float32
        )

    def _staleness(self) -> list[Floats]:
        """How long before the end of the log the learner was last seen, and whether it was after the end."""
        trending = self._sources.signals.get("trending")
        if not isinstance(trending, Trending) or not len(self._sources.network.arrays["eras"]):
            return []
        days = (trending.now - trending.moments(self._queries)[:, None]) / DAY
        return [np.arcsinh(np.maximum(days, 0)) / 2, (days < 0).astype(np.float32)]
