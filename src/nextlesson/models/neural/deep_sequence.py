"""The deep sequence-aware candidate generator. By default it departs from the paper in `attribute_lifts` alone."""

from typing import Annotated, Literal, get_args

import numpy as np
from pydantic import Field, PositiveInt

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Arrays, Bools, Floats, Ints, normal
from nextlesson.data.histories import Histories
from nextlesson.data.log import Log, Queries
from nextlesson.models.base import Run, Tuned
from nextlesson.models.baselines.bpr import Bpr, BprSettings
from nextlesson.models.features.bags import Bags
from nextlesson.models.neural.attribute_inputs import AttributeInputs
from nextlesson.models.neural.attribute_lifts import new_lift_weights
from nextlesson.models.neural.backend import NUMPY, Activation, Backend, Tensor, Weights, hidden_layers, new_mlp
from nextlesson.models.neural.next_item import Head, NextItemNetwork, liftable
from nextlesson.models.neural.ratings import PairRatingScorer
from nextlesson.models.neural.settings import TrainingSettings

MAX_ITEMS = 200  # of a longer history only the newest are read, which keeps training linear in the events
Widths = tuple[PositiveInt, ...]


class DeepSequenceSettings(TrainingSettings):
    embedding: Annotated[int, Tuned((16, 32, 64, 128))] = Field(default=32, ge=1, le=1024)
    layers: Annotated[Widths, Tuned(((64, 32, 16), (128, 64), (128,)))] = Field(default=(64, 32, 16), min_length=1)
    activation: Annotated[Activation, Tuned(get_args(Activation))] = "relu"
    start_from: Annotated[Literal["random", "bpr"], Tuned(("random", "bpr"))] = "random"
    attributes: Literal["protected", "as-published"] = "protected"  # not tuned, since one choice gives up privacy


class DeepSequence(PairRatingScorer[DeepSequenceSettings], NextItemNetwork[DeepSequenceSettings]):
    settings_type = DeepSequenceSettings
    averages = 2  # how many of `paper_bags`' poolings it reads

    @classmethod
    def learn_ranking(cls, log: Log, settings: DeepSequenceSettings, run: Run) -> Arrays:
        from nextlesson.models.neural.training import fit

        fixed: Arrays = {"is_trained": log.is_taken}
        random, width = run.random(), cls.averages * settings.embedding
        weights = cls.new_embeddings(log, settings.embedding, 0.1, random)
        if settings.start_from == "bpr":
            weights["items"][:-1] = Bpr.learn(log, BprSettings(factors=settings.embedding), run.part(0, 0))["factors"]
        if settings.attributes == "as-published":
            inputs = AttributeInputs(log.schema)
            weights["attributes"] = normal(random, inputs.table_shape, 0.1)
            width += inputs.width
        weights |= new_mlp(random, (width, *settings.layers), log.item_count)
        weights["output.bias"] = np.log1p(log.popularity)
        if settings.attributes == "protected":
            fixed |= liftable(log, log.histories.ends)
            weights |= new_lift_weights(log.schema, settings.layers[-1], random)
        loss = cls(settings, fixed | weights, log.schema).loss_on(log)
        return fixed | fit(weights, loss, len(log.steps.items), settings, random, run)

    def head(self, backend: Backend, weights: Weights, queries: Queries) -> Head:
        return Head(self._last_layer(backend, weights, queries), weights, "output")

    def pair_vectors(self, queries: Queries, items: Ints) -> Floats:
        learner, item = self._last_layer(NUMPY, self.arrays, queries), self.arrays["output"][items]
        return np.concatenate([learner, item, learner * item], axis=1)

    def _last_layer(self, backend: Backend, weights: Weights, queries: Queries) -> Tensor:
        offsets, indices, weightings = paper_bags(queries.histories, len(weights["output"]))
        history = Bags(offsets, indices, np.ascontiguousarray(weightings[:, : self.averages]))
        inputs = backend.join(self.first_layer(backend, weights, queries, history))
        return hidden_layers(backend, weights, inputs, self.settings.activation)


def paper_bags(histories: Histories, item_count: int) -> Bags:
    """Two poolings: the average (equation 5), and the average weighted by order (equations 6 and 7).

    A bag holds no padding, which is all that the paper's mask achieves.
    """
    events = histories.events
    return Bags(*_weigh(histories.starts, histories.ends, events.items, events.is_first, item_count))


@compiled
def _weigh(starts: Ints, ends: Ints, items: Ints, is_first: Bools, item_count: int) -> tuple[Ints, Ints, Floats]:
    capacity = len(starts) + np.minimum(ends - starts, MAX_ITEMS).sum()
    offsets = np.zeros(len(starts) + 1, np.int64)
    indices, weights = np.empty(capacity, np.int32), np.ones((capacity, 2), np.float32)
    for row in range(len(starts)):
        begin, length, at = offsets[row], 0, ends[row] - 1
        while at >= starts[row] and length < MAX_ITEMS:
            if is_first[at]:
                indices[begin + length] = items[at]
                length += 1
            at -= 1
        for age in range(length):
            order = length - 1 - age
            weights[begin + age, 0] = 1 / length
            weights[begin + age, 1] = 1 / (length - order + 1) / length
        if length == 0:
            indices[begin] = item_count
        offsets[row + 1] = begin + max(1, length)
    return offsets, indices[: offsets[-1]], weights[: offsets[-1]]
