"""AutoRec: an autoencoder over each learner's row (the sequence paper's equations 3 and 4)."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from nextlesson.data.arrays import Arrays, Floats, Ints, normal
from nextlesson.data.histories import Histories
from nextlesson.data.log import Log, Queries
from nextlesson.models.base import Run, Tuned
from nextlesson.models.features.bags import Bags
from nextlesson.models.features.matrices import interest_bags
from nextlesson.models.neural.backend import NUMPY, Backend, Tensor, Weights, new_layer
from nextlesson.models.neural.next_item import trained_only
from nextlesson.models.neural.ratings import RatingScorer
from nextlesson.models.neural.settings import TrainingSettings

if TYPE_CHECKING:
    from nextlesson.models.neural.training import TorchBackend

DROPOUT = 0.4
Error = Callable[["TorchBackend", Tensor, Bags, Bags], Tensor]  # of the output, given whole rows and dropped entries


class AutoRecSettings(TrainingSettings):
    hidden: Annotated[int, Tuned((32, 64, 128, 256))] = Field(default=128, ge=1, le=4096)
    penalty: Annotated[float, Tuned((0.1, 0.3, 1.0, 3.0, 10.0))] = Field(default=1.0, ge=0)  # lambda of equation 4
    weight_decay: float = Field(default=0, ge=0)
    batch: int = Field(default=128, ge=1)


class AutoRec(RatingScorer[AutoRecSettings]):
    settings_type = AutoRecSettings

    @classmethod
    def learn_ranking(cls, log: Log, settings: AutoRecSettings, run: Run) -> Arrays:
        def error(backend: "TorchBackend", output: Tensor, whole: Bags, dropped: Bags) -> Tensor:
            return (output - backend.tensor(whole.dense(log.item_count))).square().sum()

        return {"is_trained": log.is_taken} | _train(interest_bags(log.histories), log.item_count, error, settings, run)

    def learn_rating(self, log: Log, run: Run) -> Arrays:
        def error(backend: "TorchBackend", output: Tensor, whole: Bags, dropped: Bags) -> Tensor:
            if not len(dropped.members):
                return output.sum() * 0
            predicted = output[backend.tensor(dropped.rows), backend.tensor(dropped.members)]
            return backend.huber_loss(predicted, dropped.weights[:, 0]) * len(predicted)

        return _train(self._ratings(log.histories), log.item_count, error, self.settings, run)

    def score(self, queries: Queries) -> Floats:
        scores: Floats = _reconstruct(NUMPY, self.arrays, interest_bags(queries.histories))
        return scores

    def rate_standardised(self, queries: Queries, items: Ints) -> Floats:
        output: Floats = _reconstruct(NUMPY, self.rating_weights, self._ratings(queries.histories))
        return output[np.arange(len(items)), items]

    @property
    def item_vectors(self) -> Floats:
        return trained_only(self.arrays["decoder"], self.arrays)

    def _ratings(self, histories: Histories) -> Bags:
        rows, items, ratings = histories.latest_ratings()
        return Bags.of(rows, items, self.standardised(ratings)[:, None], len(histories))


def _reconstruct(backend: Backend, weights: Weights, rows: Bags) -> Tensor:
    hidden = backend.activate(backend.pool(weights["encoder"], rows) + weights["encoder.bias"], "sigmoid")
    # Centring only moves part of the decoder's bias, and makes the descent far better conditioned.
    return backend.linear(hidden - 0.5, weights, "decoder")


def _train(matrix: Bags, item_count: int, error: Error, settings: AutoRecSettings, run: Run) -> Arrays:
    from nextlesson.models.neural.training import fit

    random, learners = run.random(), np.flatnonzero(np.diff(matrix.offsets))

    def loss(backend: "TorchBackend", weights: Weights, chosen: Ints) -> Tensor:
        whole = matrix.take(learners[chosen])
        is_dropped = backend.draws(chosen).random(len(whole.members)) < DROPOUT
        kept = whole.where(~is_dropped)
        output = _reconstruct(backend, weights, kept._replace(weights=kept.weights / (1 - DROPOUT)))
        mean = error(backend, output, whole, whole.where(is_dropped)) / len(chosen)
        if backend.random is None:
            return mean
        squares = sum(weights[name].square().sum() for name in ("encoder", "decoder"))
        return mean + settings.penalty / 2 / len(learners) * squares

    weights = new_layer(random, "decoder", settings.hidden, item_count, gain=0.1)
    weights["encoder"] = normal(random, (item_count, settings.hidden), 0.05)
    weights["encoder.bias"] = np.zeros(settings.hidden, np.float32)
    return fit(weights, loss, len(learners), settings, random, run)
