"""The deep interest network: attention over the history, given the candidate."""

from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from nextlesson.data.arrays import Arrays, Floats, Ints, normal
from nextlesson.data.log import Log, Queries
from nextlesson.models.base import Run, Tuned
from nextlesson.models.neural.backend import NUMPY, Backend, Tensor, Weights, mlp, new_layer, new_mlp
from nextlesson.models.neural.deep_sequence import paper_bags
from nextlesson.models.neural.next_item import trained_only
from nextlesson.models.neural.pairs import score_every_item, with_negatives
from nextlesson.models.neural.ratings import PairRatingScorer
from nextlesson.models.neural.settings import TrainingSettings

if TYPE_CHECKING:
    from nextlesson.models.neural.training import TorchBackend

MAX_ITEMS = 20
ATTENTION_UNITS = 4
HIDDEN = 32


class DinSettings(TrainingSettings):
    embedding: Annotated[int, Tuned((16, 32, 64))] = Field(default=32, ge=1, le=1024)
    learning_rate: Annotated[float, Tuned((0.002, 0.005, 0.01, 0.02))] = Field(default=0.01, gt=0)
    most_epochs: int = Field(default=8, ge=1)
    patience: int = Field(default=1, ge=1)


class Din(PairRatingScorer[DinSettings]):
    settings_type = DinSettings

    @classmethod
    def learn_ranking(cls, log: Log, settings: DinSettings, run: Run) -> Arrays:
        from nextlesson.models.neural.training import fit

        random, prefixes, answers, width = run.random(), log.prefixes(), log.steps.items, settings.embedding

        def loss(backend: "TorchBackend", weights: Weights, chosen: Ints) -> Tensor:
            items = with_negatives(answers[chosen], log.item_count, backend.draws(chosen))
            return -_logits(backend, weights, prefixes[chosen], items).float().log_softmax(1)[:, 0].mean()

        weights = {
            "items": normal(random, (log.item_count + 1, width), 0.1),
            "item_bias": np.log1p(log.popularity)[:, None],
            "attention.product": normal(random, (ATTENTION_UNITS, width), 1.0),
            "attention.candidate": normal(random, (ATTENTION_UNITS, width), 0.1),
            **new_layer(random, "attention.taken", width, ATTENTION_UNITS),
            **new_layer(random, "attention.output", ATTENTION_UNITS, 1, gain=0.3),
            **new_mlp(random, (2 * width, HIDDEN), 1, gain=0.3),
        }
        weights["attention.output.bias"] += 1
        return {"is_trained": log.is_taken} | fit(weights, loss, len(answers), settings, random, run)

    def score(self, queries: Queries) -> Floats:
        shape = len(queries), len(self.arrays["item_bias"])
        return score_every_item(lambda rows, items: _logits(NUMPY, self.arrays, queries[rows], items), *shape)

    def pair_vectors(self, queries: Queries, items: Ints) -> Floats:
        interest, candidate = _interest(NUMPY, self.arrays, queries, items[:, None])
        vectors: Floats = np.concatenate([interest, candidate, interest * candidate], axis=2)[:, 0]
        return vectors

    @property
    def item_vectors(self) -> Floats:
        return trained_only(self.arrays["items"][:-1], self.arrays)


def _logits(backend: Backend, weights: Weights, queries: Queries, items: Ints) -> Tensor:
    interest, candidate = _interest(backend, weights, queries, items)
    pairs = backend.join_broadcast([interest, candidate])
    learnt = mlp(backend, weights, pairs) + backend.rows(weights["item_bias"], items)
    return (interest * candidate).sum(-1) + learnt[:, :, 0]


def _interest(backend: Backend, weights: Weights, queries: Queries, items: Ints) -> tuple[Tensor, Tensor]:
    """By query and candidate: the history summed under that candidate's attention, and the candidate's embedding."""
    history, mask = _padded(queries, len(weights["item_bias"]))
    taken, candidate = backend.rows(weights["items"], history), backend.rows(weights["items"], items)
    count, length, width = taken.shape
    # The attention unit's layer over (taken, candidate, taken * candidate), as one product with the candidates.
    probes = taken[:, None] * weights["attention.product"][:, None] + weights["attention.candidate"][:, None]
    units = (probes.reshape(count, -1, width) @ candidate.swapaxes(1, 2)).reshape(count, ATTENTION_UNITS, length, -1)
    units = backend.activate(units + backend.linear(taken, weights, "attention.taken").swapaxes(1, 2)[:, :, :, None])
    attention = weights["attention.output"] @ units.reshape(count, ATTENTION_UNITS, -1)
    attention = attention + weights["attention.output.bias"]
    return attention.reshape(count, length, -1).swapaxes(1, 2) @ (taken * backend.tensor(mask)[:, :, None]), candidate


def _padded(queries: Queries, item_count: int) -> tuple[Ints, Floats]:
    """The newest items, and a mask that is zero on padding and shrinks with the history's length."""
    bags = paper_bags(queries.histories, item_count)
    lengths = np.diff(bags.offsets).clip(max=MAX_ITEMS)[:, None]
    places = np.arange(lengths.max())
    mask = (places < lengths) / lengths**0.5
    return bags.members.take(bags.offsets[:-1, None] + places, mode="clip"), mask.astype(np.float32)
