"""Predicting ratings, for the models that the sequence paper compares by MAE."""

from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from nextlesson.batches import in_batches
from nextlesson.data.arrays import Arrays, Floats, Ints, nested, unnested
from nextlesson.data.log import Log, Queries
from nextlesson.models.base import Run, S, Scorer
from nextlesson.models.neural.backend import NUMPY, Backend, Tensor, Weights, mlp, new_mlp
from nextlesson.models.neural.settings import TrainingSettings

if TYPE_CHECKING:
    from nextlesson.models.neural.training import TorchBackend

MIN_RATINGS = 20
MAX_EXAMPLES = 500_000
RECENT_EVENTS = (1, 5, 50)


class RatingScorer(Scorer[S]):
    """Learns to rank, then to rate if the log has ratings. Subclasses work in standardised ratings."""

    @classmethod
    @abstractmethod
    def learn_ranking(cls, log: Log, settings: S, run: Run) -> Arrays: ...

    @abstractmethod
    def learn_rating(self, log: Log, run: Run) -> Arrays: ...

    @abstractmethod
    def rate_standardised(self, queries: Queries, items: Ints) -> Floats: ...

    @classmethod
    def learn(cls, log: Log, settings: S, run: Run) -> Arrays:
        given = log.step_ratings[~np.isnan(log.step_ratings)]
        if len(given) < MIN_RATINGS:
            return cls.learn_ranking(log, settings, run)
        arrays = cls.learn_ranking(log, settings, run.part(0, 0.8))
        arrays |= {"rating_scale": log.rating_scale, "rating_range": np.array([given.min(), given.max()])}
        return arrays | nested("rating", cls(settings, arrays, log.schema).learn_rating(log, run.part(0.8, 1)))

    @property
    def predicts_ratings(self) -> bool:
        return "rating_range" in self.arrays

    def rate(self, queries: Queries, items: Ints) -> Floats:
        (mean, std), (lowest, highest) = self.arrays["rating_scale"], self.arrays["rating_range"]
        if not len(items):
            return np.zeros(0, np.float32)
        parts = in_batches(lambda rows: self.rate_standardised(queries[rows], items[rows]), len(items), 1)
        ratings: Floats = np.clip(mean + std * np.concatenate(list(parts)), lowest, highest)
        return ratings

    def standardised(self, ratings: Floats) -> Floats:
        mean, std = self.arrays["rating_scale"].tolist()
        standardised: Floats = ((ratings - mean) / std).astype(np.float32)
        return standardised

    @cached_property
    def rating_weights(self) -> Arrays:
        return unnested("rating", self.arrays)


class PairRatingScorer(RatingScorer[S]):
    """Predicts ratings with a small head on the frozen model's vectors for a learner and an item."""

    @abstractmethod
    def pair_vectors(self, queries: Queries, items: Ints) -> Floats: ...

    def learn_rating(self, log: Log, run: Run) -> Arrays:
        from nextlesson.models.neural.training import fit

        random = run.random()
        rated = random.permutation(np.flatnonzero(~np.isnan(log.step_ratings)))[:MAX_EXAMPLES]
        queries, items = log.prefixes()[rated], log.steps.items[rated]
        targets = self.standardised(log.step_ratings[rated])
        parts = (slice(start, start + 2048) for start in range(0, len(rated), 2048))
        inputs = np.concatenate([self._inputs(queries[part], items[part]) for part in parts])
        fixed = {"centre": inputs.mean(axis=0), "spread": 3 * inputs.std(axis=0) + 0.1}
        inputs = (inputs - fixed["centre"]) / fixed["spread"]

        def loss(backend: "TorchBackend", weights: Weights, chosen: Ints) -> Tensor:
            return backend.huber_loss(_head(backend, weights, inputs[chosen], items[chosen]), targets[chosen])

        weights = new_mlp(random, (inputs.shape[1], 32), 1, gain=0.1)
        weights["item_bias"] = np.zeros((log.item_count, 1), np.float32)
        settings = TrainingSettings(batch=512, most_epochs=20, patience=2)
        return fixed | fit(weights, loss, len(rated), settings, random, run)

    def rate_standardised(self, queries: Queries, items: Ints) -> Floats:
        weights = self.rating_weights
        inputs = (self._inputs(queries, items) - weights["centre"]) / weights["spread"]
        ratings: Floats = _head(NUMPY, weights, inputs, items)
        return ratings

    def _inputs(self, queries: Queries, items: Ints) -> Floats:
        """The pair's vectors, and the learner's mean rating over their last few events."""
        histories = queries.histories
        at = histories.ends[:, None] - 1 - np.arange(max(RECENT_EVENTS))
        ratings = np.full(at.shape, np.nan, np.float32)
        is_own = at >= histories.starts[:, None]
        ratings[is_own] = self.standardised(histories.events.ratings[at[is_own]])
        windows = (ratings[:, :last] for last in RECENT_EVENTS)
        means = [np.nansum(window, axis=1) / ((~np.isnan(window)).sum(axis=1) + 1) for window in windows]
        return np.column_stack([self.pair_vectors(queries, items), *means]).astype(np.float32)


def _head(backend: Backend, weights: Weights, inputs: Floats, items: Ints) -> Tensor:
    return (mlp(backend, weights, backend.tensor(inputs)) + backend.rows(weights["item_bias"], items))[:, 0]
