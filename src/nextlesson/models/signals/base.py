"""Scorers that `auto` also uses: each adds to its blend of scores, and gives its ranker features."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from nextlesson.data.arrays import Floats, Ints
from nextlesson.data.log import Queries
from nextlesson.models.base import Scorer, Settings
from nextlesson.models.features.bags import Bags
from nextlesson.models.features.recency import recency_bags


class Signal(Scorer[Settings]):
    """Every signal keeps the number of items in `arrays["item_count"]`."""

    feature_count: ClassVar[int]

    @abstractmethod
    def add_scores(self, queries: Queries, poolings: Bags, blend: Floats) -> None:
        """Add to each item's score this signal's rough probability that it comes next."""

    @abstractmethod
    def add_features(self, queries: Queries, poolings: Bags, candidates: Ints, features: Floats, first: int) -> None:
        """Add to `features[query, candidate, first:first + feature_count]`.

        Nothing is negative. The ranker reads log(1 + x), so 1 is about where a value starts to matter.
        """

    @property
    def item_count(self) -> int:
        return int(self.arrays["item_count"].item())

    def score(self, queries: Queries) -> Floats:
        blend = np.zeros((len(queries), self.item_count), np.float32)
        self.add_scores(queries, recency_bags(queries.histories, self.item_count), blend)
        blend[blend == 0] = np.nan
        return blend
