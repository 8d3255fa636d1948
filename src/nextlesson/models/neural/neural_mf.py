"""The hybrid paper's low-rank factorisation with a network."""

from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field, PositiveInt

from nextlesson.data.arrays import Arrays, Floats, Ints, normal
from nextlesson.data.log import Log, Queries
from nextlesson.models.base import Run, Scorer, Tuned
from nextlesson.models.features.bags import Bags
from nextlesson.models.features.matrices import interest_bags
from nextlesson.models.neural.backend import NUMPY, Backend, Tensor, Weights, mlp, new_mlp
from nextlesson.models.neural.next_item import trained_only
from nextlesson.models.neural.pairs import score_every_item, with_negatives
from nextlesson.models.neural.settings import TrainingSettings

if TYPE_CHECKING:
    from nextlesson.models.neural.training import TorchBackend

MAX_ENTRIES_IN_TRAINING = 100  # a longer row is thinned further, which keeps training linear in the events


class NeuralMfSettings(TrainingSettings):
    embedding: Annotated[int, Tuned((16, 32, 64))] = Field(default=32, ge=1, le=1024)
    layers: tuple[PositiveInt, ...] = Field(default=(32, 16), min_length=1)
    dropout: Annotated[float, Tuned((0.0, 0.2, 0.5))] = Field(default=0.2, ge=0, lt=1)
    most_epochs: int = Field(default=15, ge=1)
    patience: int = Field(default=2, ge=1)


class NeuralMf(Scorer[NeuralMfSettings]):
    settings_type = NeuralMfSettings

    @classmethod
    def learn(cls, log: Log, settings: NeuralMfSettings, run: Run) -> Arrays:
        from nextlesson.models.neural.training import fit

        random, utility, count = run.random(), interest_bags(log.histories), log.item_count
        rows, keys = utility.rows, utility.rows * count + utility.members

        def loss(backend: "TorchBackend", weights: Weights, chosen: Ints) -> Tensor:
            draws, answers = backend.draws(chosen), utility.members[chosen]
            own, items = utility.take(rows[chosen]), with_negatives(answers, count, draws)
            kept = np.minimum(1 - settings.dropout, MAX_ENTRIES_IN_TRAINING / np.diff(own.offsets))[own.rows]
            # The entry to predict is always dropped, or the network would only learn to copy it.
            own = own.where((draws.random(len(kept)) < kept) & (own.members != answers[own.rows]))
            pair_keys = rows[chosen, None] * count + items
            found = np.searchsorted(keys, pair_keys).clip(max=len(keys) - 1)
            targets = backend.tensor(utility.weights[found, 0] * (keys[found] == pair_keys))
            before_relu = _forward(backend, weights, own, items).float()
            # The ReLU applies to the zeros only: a real entry that it had cut off would get no gradient.
            return (before_relu.where(targets > 0, before_relu.relu()) - targets).square().mean()

        width = settings.embedding
        start = normal(random, (count, width), 0.1) * log.is_taken[:, None]
        weights = {"rows": start, "items": start.copy()} | new_mlp(random, (2 * width, *settings.layers), 1, gain=0.1)
        weights["output.bias"] += 0.1
        return {"is_trained": log.is_taken} | fit(weights, loss, len(keys), settings, random, run)

    def score(self, queries: Queries) -> Floats:
        return self.score_profiles(interest_bags(queries.histories))

    def score_profiles(self, profiles: Bags) -> Floats:
        shape = len(profiles.offsets) - 1, len(self.arrays["items"])
        scores = score_every_item(lambda rows, items: _forward(NUMPY, self.arrays, profiles.take(rows), items), *shape)
        scores[np.diff(profiles.offsets) == 0] = np.nan
        return scores

    @property
    def item_vectors(self) -> Floats:
        return trained_only(self.arrays["items"], self.arrays)


def _forward(backend: Backend, weights: Weights, profiles: Bags, items: Ints) -> Tensor:
    """The product of the factors (equation 5) plus the perceptron (equation 7), before the output's ReLU."""
    norms = np.sqrt(np.bincount(profiles.rows, profiles.weights[:, 0] ** 2, len(profiles.offsets) - 1)) + 1e-9
    learner = (backend.pool(weights["rows"], profiles) / backend.tensor(norms.astype(np.float32))[:, None])[:, None]
    item = backend.rows(weights["items"], items)
    product = learner * item
    return product.sum(-1) + mlp(backend, weights, backend.join_broadcast([learner, item]))[:, :, 0]
