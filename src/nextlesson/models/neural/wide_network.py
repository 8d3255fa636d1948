"""The paper's network, widened: more poolings of the history, context and time features, and a skip connection."""

from functools import cached_property

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Arrays, Floats, Ints, normal
from nextlesson.data.log import Log, Queries
from nextlesson.models.base import Settings
from nextlesson.models.features.bags import Bags
from nextlesson.models.features.context import CONTEXT_WIDTH, context_of, last_times
from nextlesson.models.features.recency import POOLINGS, recency_bags
from nextlesson.models.neural.attribute_lifts import PAIRS, SparseLifts, new_lift_weights
from nextlesson.models.neural.backend import NUMPY, Backend, Tensor, Weights, new_layer
from nextlesson.models.neural.devices import CPU
from nextlesson.models.neural.next_item import Head, NextItemNetwork, softmax

WIDTH = 64
HIDDEN = 64
DROPOUT = 0.2
MIN_FOR_DEVICE = 16  # queries; fewer are done before they would have been copied
_POOLING_SCALES = np.array([1, 1, 1, 0.7, 0.4, 1], np.float32)  # brings the poolings' sums to a similar size
_INITIAL_POOLING_WEIGHTS = np.array([1, 0.2, 1, 1, 1, 0.3], np.float32)  # in the skip connection


class WideSettings(Settings):
    sampled: bool | None = None  # train with a sampled softmax; by default, unless the catalogue is small


class WideNetwork(NextItemNetwork[WideSettings]):
    settings_type = WideSettings

    def score(self, queries: Queries) -> Floats:
        if self.device == CPU or len(queries) < MIN_FOR_DEVICE:
            return super().score(queries)
        backend, weights = self._on_device
        probabilities: Floats = self.logits(backend, weights, queries).softmax(dim=1).cpu().numpy()
        return probabilities

    def score_among(self, queries: Queries, poolings: Bags, items: Ints) -> Floats:
        """Each query's probabilities over its own row of items, which is padded with -1. No other item is scored."""
        query_embedding = self.query_embedding(NUMPY, self.arrays, queries, poolings)
        output = self._shared_output
        logits = _logits_among(query_embedding, output["items"], output["items.bias"], np.ascontiguousarray(items))
        if PAIRS in self.arrays:
            logits += self._sparse_lifts.among(queries.attributes, query_embedding, items)
        return softmax(logits) * (items >= 0)

    @property
    def item_count(self) -> int:
        return len(self.arrays["output"])

    def head(self, backend: Backend, weights: Weights, queries: Queries) -> Head:
        poolings = recency_bags(queries.histories, len(weights["output"]))
        embedding = self.query_embedding(backend, weights, queries, poolings)
        output = self._shared_output if weights is self.arrays else shared_output(weights)
        return Head(embedding, output, "items")

    def query_embedding(self, backend: Backend, weights: Weights, queries: Queries, poolings: Bags) -> Tensor:
        """A vector in the item embeddings' space. `poolings` indexes rows of `weights["items"]`."""
        parts = self.first_layer(backend, weights, queries, Bags(*poolings[:2], poolings.weights * _POOLING_SCALES))
        context = backend.tensor(context_of(queries.histories, self.arrays["rating_scale"]) / 2)
        inputs = backend.dropout(backend.join([*parts, context]), DROPOUT)
        hidden = backend.activate(backend.linear(inputs, weights, "hidden"))
        with_time = backend.join([hidden, backend.tensor(self._time_buckets(queries))])
        return backend.linear(with_time, weights, "wish") + backend.linear(inputs, weights, "skip")

    def new_weights(self, log: Log, random: np.random.Generator) -> Arrays:
        """The query embedding starts as a sum of the recent items, which would take half the training to learn."""
        inputs = len(POOLINGS) * WIDTH + CONTEXT_WIDTH
        weights = {
            **self.new_embeddings(log, WIDTH, 0.1, random),
            **new_layer(random, "hidden", inputs, HIDDEN),
            **new_layer(random, "wish", HIDDEN + len(self.arrays["eras"]), WIDTH, gain=0.5),  # the query embedding
            **new_layer(random, "skip", inputs, WIDTH, gain=0.5),
            "output": normal(random, (log.item_count, WIDTH), 0.02),
            "output.bias": np.zeros(log.item_count, np.float32),
            **new_lift_weights(log.schema, WIDTH, random),
        }
        weighted_sum = np.kron(_INITIAL_POOLING_WEIGHTS, np.eye(WIDTH, dtype=np.float32))
        weights["skip"][:, : len(POOLINGS) * WIDTH] += weighted_sum
        return weights

    @cached_property
    def _on_device(self) -> tuple[Backend, Weights]:
        from nextlesson.models.neural.training import TorchBackend

        backend = TorchBackend(None, self.device)
        return backend, {name: backend.tensor(array.copy()) for name, array in self.arrays.items()}

    @cached_property
    def _shared_output(self) -> Weights:
        return shared_output(self.arrays)

    @cached_property
    def _sparse_lifts(self) -> SparseLifts:
        return SparseLifts(self.arrays, self.schema, self._shared_output["items"])

    def _time_buckets(self, queries: Queries) -> Floats:
        """The last event's time, interpolated between the two nearest time buckets."""
        dates = self.arrays["eras"]
        if not len(dates):
            return np.zeros((len(queries), 0), np.float32)
        place = np.interp(last_times(queries.histories, dates[-1]), dates, np.arange(len(dates)))
        shares = np.maximum(0, 1 - abs(place[:, None] - np.arange(len(dates))))
        time_buckets: Floats = (shares * (queries.histories.lengths > 0)[:, None]).astype(np.float32)
        return time_buckets


def shared_output(weights: Weights) -> Weights:
    """Sharing the embeddings with the output lets a rare item learn from both of its roles."""
    output = weights["output"]
    return {"items": output + weights["items"][: len(output)], "items.bias": weights["output.bias"]}


@compiled
def _logits_among(embeddings: Floats, vectors: Floats, biases: Floats, items: Ints) -> Floats:
    logits = np.full(items.shape, -1e30, np.float32)
    for row in range(len(items)):
        for place in range(items.shape[1]):
            if items[row, place] >= 0:
                item = np.uint32(items[row, place])
                logit = biases[item]
                for at in range(embeddings.shape[1]):
                    logit += embeddings[row, at] * vectors[item, at]
                logits[row, place] = logit
    return logits
