"""The catalogue's own order: the parts of a series tend to be listed, and numbered, one after another."""

import math

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import NONE, Arrays, Floats, Ints
from nextlesson.data.log import Log, Queries
from nextlesson.models.base import Run, Settings
from nextlesson.models.features.bags import Bags
from nextlesson.models.features.recency import LAST_VISITED, NEWEST
from nextlesson.models.signals.base import Signal

_STEPS = (1, 2, -1)
MIN_VOTE = 0.01  # for a reason: a tenth of all steps must go on to the next item


class Series(Signal):
    feature_count = 8

    @classmethod
    def learn(cls, log: Log, settings: Settings, run: Run) -> Arrays:
        """Each step's weight is how often this log follows the catalogue's order, beyond chance."""
        steps = log.steps
        moves = np.diff(steps.items)[steps.places[1:] > 0]
        counts = log.process_group.sum([np.count_nonzero(moves == step) for step in _STEPS])
        followed = counts / (log.process_group.sum(len(moves)) + 20)
        step_weights = 0.1 * np.maximum(0, followed - 1 / max(1, log.item_count))
        return {"votes": step_weights.astype(np.float32), "item_count": np.array([log.item_count])}

    def add_scores(self, queries: Queries, poolings: Bags, blend: Floats) -> None:
        _add_scores(*poolings, self.arrays["votes"], blend)

    def add_features(self, queries: Queries, poolings: Bags, candidates: Ints, features: Floats, first: int) -> None:
        _add_features(*poolings, self.item_count, candidates, features, first)

    def predecessors(self, poolings: Bags, items: Ints) -> Ints:
        """For each listed item, the one before it in the catalogue, if that was just taken and the order matters."""
        if self.arrays["votes"][0] < MIN_VOTE:
            return np.full(items.shape, NONE, np.int32)
        return _predecessors(*poolings, items)


@compiled
def _predecessors(offsets: Ints, indices: Ints, weights: Floats, listed: Ints) -> Ints:
    found = np.full(listed.shape, NONE, np.int32)
    for row in range(len(listed)):
        for entry in range(offsets[row], offsets[row + 1]):
            for place in range(listed.shape[1] if weights[entry, NEWEST] + weights[entry, LAST_VISITED] > 0 else 0):
                if listed[row, place] == indices[entry] + 1:
                    found[row, place] = indices[entry]
    return found


@compiled
def _add_scores(offsets: Ints, indices: Ints, weights: Floats, step_weights: Floats, blend: Floats) -> None:
    for row in range(len(blend)):
        for entry in range(offsets[row], offsets[row + 1]):
            for number, step in enumerate(_STEPS):
                if indices[entry] < blend.shape[1] and 0 <= indices[entry] + step < blend.shape[1]:
                    weight = weights[entry, NEWEST] + weights[entry, LAST_VISITED]
                    blend[row, indices[entry] + step] += step_weights[number] * weight


@compiled
def _add_features(
    offsets: Ints, indices: Ints, weights: Floats, item_count: int, candidates: Ints, features: Floats, first: int
) -> None:
    taken_by = np.full(item_count + 2, -1)
    for row in range(len(candidates)):
        for entry in range(offsets[row], offsets[row + 1]):
            taken_by[indices[entry]] = row
            for pooling, column in ((NEWEST, first), (LAST_VISITED, first + 3)):
                if weights[entry, pooling] > 0:
                    for place, item in enumerate(candidates[row]):
                        distance = np.float32(item - indices[entry])
                        features[row, place, column + (distance < 0)] += 20 / (distance * distance) if distance else 0
                        features[row, place, column + 2] += math.sqrt(abs(distance))
        for place, item in enumerate(candidates[row]):
            features[row, place, first + 6] += 6 * (taken_by[item - 1] == row)
            features[row, place, first + 7] += 6 * (taken_by[item + 1] == row)
