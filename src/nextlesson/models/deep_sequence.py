"""The deep sequence-aware candidate generator, as published."""

from itertools import pairwise

import numpy as np
from pydantic import Field, PositiveInt

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Arrays, Flags, Floats, Ints
from nextlesson.data.histories import Histories
from nextlesson.data.log import Log, Queries
from nextlesson.models.bags import Bags
from nextlesson.models.contract import Run, Settings
from nextlesson.models.neural.backend import Backend, Tensor, Weights, new_layer
from nextlesson.models.neural.next_item import NextItemNetwork, trained_items

MOST_ITEMS = 200  # of a longer history only the newest are read, which keeps training linear in the events


class DeepSequenceSettings(Settings):
    embedding: int = Field(32, ge=1, le=1024)
    layers: tuple[PositiveInt, ...] = Field((64, 32, 16), min_length=1)
    learning_rate: float = Field(0.005, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    batch: int = Field(256, ge=1)
    most_epochs: int = Field(40, ge=1)
    patience: int = Field(3, ge=1, description="Epochs with no better validation loss before training stops.")


class DeepSequence(NextItemNetwork[DeepSequenceSettings]):
    settings_type = DeepSequenceSettings

    @classmethod
    def learn(cls, log: Log, settings: DeepSequenceSettings, run: Run) -> Arrays:
        from nextlesson.models.neural.training import Trainer

        network, random = cls(settings, {}, log.schema), run.random()
        weights = network.new_embeddings(log, settings.embedding, 0.1, random)
        widths = (2 * settings.embedding + network.attribute_inputs.width, *settings.layers)
        for number, (inputs, outputs) in enumerate(pairwise(widths)):
            weights |= new_layer(random, f"layer{number}", inputs, outputs, gain=2**0.5)
        weights |= new_layer(random, "output", widths[-1], log.item_count)
        weights["output.bias"] = np.log1p(log.popularity)

        loss, count = network.loss_on(log), len(log.steps.items)
        return trained_items(log) | Trainer(weights, random, settings.weight_decay).until_no_better(
            loss, count, settings.batch, settings.learning_rate, settings.most_epochs, settings.patience, run
        )

    def logits(self, backend: Backend, weights: Weights, queries: Queries) -> Tensor:
        history = paper_bags(queries.histories, len(weights["output"]))
        hidden = backend.join(self.first_layer(backend, weights, queries, history))
        for number in range(len(self.settings.layers)):
            hidden = backend.activate(backend.linear(hidden, weights, f"layer{number}"))
        return backend.linear(hidden, weights, "output")


def paper_bags(histories: Histories, item_count: int) -> Bags:
    """Two weightings: the average (equation 5), and the average weighted by order (equations 6 and 7).

    A bag holds no padding, which is all that the paper's mask achieves.
    """
    events = histories.events
    return Bags(*_weigh(histories.starts, histories.ends, events.items, events.is_first, item_count))


@compiled
def _weigh(starts: Ints, ends: Ints, items: Ints, is_first: Flags, item_count: int) -> tuple[Ints, Ints, Floats]:
    room = len(starts) + np.minimum(ends - starts, MOST_ITEMS).sum()
    offsets = np.zeros(len(starts) + 1, np.int64)
    members, weights = np.empty(room, np.int32), np.ones((room, 2), np.float32)
    for row in range(len(starts)):
        begin, length, at = offsets[row], 0, ends[row] - 1
        while at >= starts[row] and length < MOST_ITEMS:
            if is_first[at]:
                members[begin + length] = items[at]
                length += 1
            at -= 1
        for age in range(length):
            order = length - 1 - age
            weights[begin + age, 0] = 1 / length
            weights[begin + age, 1] = 1 / (length - order + 1) / length
        if length == 0:
            members[begin] = item_count
        offsets[row + 1] = begin + max(1, length)
    return offsets, members[: offsets[-1]], weights[: offsets[-1]]
