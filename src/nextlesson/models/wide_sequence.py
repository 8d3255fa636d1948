"""The paper's network, widened: more views of the history, its context and its date, and a linear path to the items."""

import math
from functools import cached_property

import numpy as np

from nextlesson.data.arrays import Arrays, Flags, Floats, Ints, offsets_of
from nextlesson.data.log import Log, Queries
from nextlesson.models.bags import Bags
from nextlesson.models.context import CONTEXT_WIDTH, context_of, last_times, rating_scale
from nextlesson.models.contract import Run, Settings
from nextlesson.models.neural.backend import Backend, Tensor, Weights, new_layer, normal
from nextlesson.models.neural.next_item import NextItemNetwork, trained_items
from nextlesson.models.recency import VIEWS, recency_bags

WIDTH = 64
HIDDEN = 128
ERAS = 13
DROPOUT = 0.3
WEIGHT_DECAY = 0.3
PEAK_RATE = 0.008
BATCH = 512
FEWEST_STEPS = 60
EPOCHS = 4
SEEN_AGAIN, SEEN_LATE = 0.15, 0.8  # shares of the epochs, when the log is extended
_VIEW_SCALES = np.array([1, 1, 1, 0.7, 0.4, 1], np.float32)  # brings the views' sums to a similar size


class WideSequence(NextItemNetwork[Settings]):
    @classmethod
    def learn(cls, log: Log, settings: Settings, run: Run) -> Arrays:
        return Schooling(log, run).extend(log.histories.ends, run).arrays

    def logits(self, backend: Backend, weights: Weights, queries: Queries) -> Tensor:
        views = recency_bags(queries.histories, len(weights["output"]))
        parts = self.first_layer(backend, weights, queries, Bags(*views[:2], views.weights * _VIEW_SCALES))
        context = backend.tensor(context_of(queries.histories, self.arrays["rating_scale"]) / 2)
        inputs = backend.dropout(backend.join([*parts, context]), DROPOUT)
        hidden = backend.activate(backend.linear(inputs, weights, "hidden"))
        wish = backend.linear(backend.join([hidden, backend.tensor(self._eras(queries))]), weights, "wish")
        wish = wish + backend.linear(inputs, weights, "skip")
        shared = self._shared_output if weights is self.arrays else _shared_output(weights)
        return backend.linear(wish, shared, "items")

    @cached_property
    def _shared_output(self) -> Weights:
        return _shared_output(self.arrays)

    def _eras(self, queries: Queries) -> Floats:
        """When the last event happened, shared between the two nearest of a few dates across the log."""
        dates = self.arrays["eras"]
        if not len(dates):
            return np.zeros((len(queries), 0), np.float32)
        place = np.interp(last_times(queries.histories, dates[-1]), dates, np.arange(len(dates)))
        shares = np.maximum(0, 1 - abs(place[:, None] - np.arange(len(dates))))
        eras: Floats = (shares * (queries.histories.lengths > 0)[:, None]).astype(np.float32)
        return eras


def _shared_output(weights: Weights) -> Weights:
    """Sharing the embeddings with the output lets a rare item learn from both of its roles."""
    return {"items": weights["output"] + weights["items"][:-1], "items.bias": weights["output.bias"]}


class Schooling:
    """One network trained on a growing part of a log, so that it can be tested on the rest before it sees it."""

    def __init__(self, log: Log, run: Run) -> None:
        from nextlesson.models.neural.training import Trainer

        self._log, self._random = log, run.random()
        times = log.histories.events.times
        eras = np.unique(np.quantile(times, np.linspace(0, 1, ERAS))) if log.is_timed else np.zeros(0)
        self._fixed = {"eras": eras, "rating_scale": rating_scale(log.histories)}
        network = WideSequence(Settings(), self._fixed, log.schema)
        self._trainer = Trainer(self._new_weights(network, len(eras)), self._random, WEIGHT_DECAY)
        self._loss = network.loss_on(log)
        self._is_seen = np.zeros(len(log.steps.at), np.bool_)

    def extend(self, ends: Ints, run: Run) -> WideSequence:
        """Train on each history up to its new end: mostly on what is new, with a reminder of the rest."""
        is_known = self._log.steps.at < ends[self._log.steps.rows]
        is_first_part = not self._is_seen.any()
        epochs = _epochs(len(is_known))
        visits = self._emphasis(is_known) * epochs
        if not is_first_part:
            visits *= np.where(self._is_seen, SEEN_AGAIN, SEEN_LATE)
        examples = np.repeat(np.arange(len(visits)), (visits + self._random.random(len(visits))).astype(np.int64))
        batch = min(BATCH, max(16, math.ceil(len(examples) / FEWEST_STEPS)))
        rate = PEAK_RATE if is_first_part else PEAK_RATE / 2
        self._trainer.one_cycle(
            self._loss, _spread_out(examples, self._random), batch, rate, run, "Training the network"
        )
        self._is_seen = is_known
        arrays = self._trainer.arrays() | self._fixed | trained_items(self._log)
        return WideSequence(Settings(), arrays, self._log.schema)

    def _emphasis(self, is_known: Flags) -> Floats:
        """Lists are judged per learner, at a history's end: so short histories and late items count more."""
        rows, places = self._log.steps.rows, self._log.steps.places
        lengths = np.bincount(rows, is_known)[rows]
        emphasis = is_known * np.maximum(1, lengths * (lengths - places)) ** -0.15 * np.where(places > 0, 1, 0.3)
        scaled: Floats = emphasis * is_known.sum() / max(emphasis.sum(), 1e-9)
        return scaled

    def _new_weights(self, network: WideSequence, eras: int) -> Arrays:
        random, items = self._random, self._log.item_count
        inputs = len(VIEWS) * WIDTH + network.attribute_inputs.width + CONTEXT_WIDTH
        return {
            **network.new_embeddings(self._log, WIDTH, 0.1, random),
            **new_layer(random, "hidden", inputs, HIDDEN),
            **new_layer(random, "wish", HIDDEN + eras, WIDTH, gain=0.5),
            **new_layer(random, "skip", inputs, WIDTH, gain=0.5),
            "output": normal(random, (items, WIDTH), 0.02),
            "output.bias": np.zeros(items, np.float32),
        }


def _epochs(examples: int) -> float:
    """A small log needs more passes, and a huge one fewer."""
    return float(min(np.clip(EPOCHS * (70_000 / examples) ** 0.4, EPOCHS, 2 * EPOCHS), max(1, 4_000_000 / examples)))


def _spread_out(examples: Ints, random: np.random.Generator) -> Ints:
    """Shuffle sorted examples so that the copies of each lie evenly apart, as they would over epochs."""
    copies = np.bincount(examples)
    number = np.arange(len(examples)) - offsets_of(copies)[examples]
    return examples[np.argsort((number + random.random(len(examples))) / copies[examples])]
