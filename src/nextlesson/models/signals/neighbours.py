"""Signals that keep a short list of neighbours for each item, and score the neighbours of a history's items."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Floats, Ints
from nextlesson.data.log import Queries
from nextlesson.models.features.bags import Bags
from nextlesson.models.signals.base import Signal

Terms = tuple[Ints, Ints, Floats]


def terms_of(*terms: tuple[int, int, float]) -> Terms:
    """Each term is a pooling of the history, a channel of the neighbours, and a factor for their dot product."""
    poolings, channels, factors = zip(*terms, strict=True)
    return np.array(poolings, np.uint8), np.array(channels, np.uint8), np.array(factors, np.float32)


class NeighbourSignal(Signal):
    """Its arrays are `Bags` with a bag of neighbours per item, and a column of weights per channel."""

    score_terms: ClassVar[Terms]
    features: ClassVar[Terms]
    similarity_channel: ClassVar[int]  # the channel that says how alike two items are

    def add_scores(self, queries: Queries, poolings: Bags, blend: Floats) -> None:
        _add_scores(*poolings, *self._neighbours, *self.score_terms, blend)

    def add_features(self, queries: Queries, poolings: Bags, candidates: Ints, features: Floats, first: int) -> None:
        _add_features(*poolings, *self._neighbours, *self.features, candidates, features, first)

    def strongest(self, poolings: Bags, items: Ints, terms: Terms | None = None) -> tuple[Ints, Ints, Floats]:
        """For each listed item: the two taken items that add most to its score, their links, parts and the total."""
        return _strongest(*poolings, *self._neighbours, *(terms or self.score_terms), items)

    def similarity(self, item: int) -> Floats:
        offsets, indices, weights = self._neighbours
        similarity, links = np.full(self.item_count, np.nan, np.float32), slice(offsets[item], offsets[item + 1])
        similarity[indices[links]] = weights[links, self.similarity_channel]
        return similarity

    @cached_property
    def _neighbours(self) -> Bags:
        return Bags.from_arrays(self.arrays)


@compiled
def _add_scores(
    offsets: Ints, indices: Ints, weights: Floats,
    neighbour_offsets: Ints, neighbours: Ints, strengths: Floats,
    poolings: Ints, channels: Ints, factors: Floats,
    blend: Floats,
) -> None:  # fmt: skip
    for row in range(len(offsets) - 1):
        scores = blend[row]
        for entry in range(offsets[row], offsets[row + 1]):
            item = indices[entry]
            if item == len(scores):
                continue
            for term in range(len(poolings)):
                if weights[entry, poolings[term]] > 0.02:
                    weight, channel = weights[entry, poolings[term]] * factors[term], channels[term]
                    for link in range(np.uint64(neighbour_offsets[item]), np.uint64(neighbour_offsets[item + 1])):
                        scores[np.uint32(neighbours[link])] += weight * strengths[link, channel]


@compiled
def _strongest(
    offsets: Ints, indices: Ints, weights: Floats,
    neighbour_offsets: Ints, neighbours: Ints, strengths: Floats,
    poolings: Ints, channels: Ints, factors: Floats,
    listed: Ints,
) -> tuple[Ints, Ints, Floats]:  # fmt: skip
    item_count = len(neighbour_offsets) - 1
    sources, links = np.full((2, *listed.shape), -1, np.int32), np.zeros((2, *listed.shape), np.int64)
    parts, place_of = np.zeros((3, *listed.shape), np.float32), np.full(item_count + 1, -1, np.int32)
    for row in range(len(listed)):
        for place, item in enumerate(listed[row]):
            place_of[item] = place  # padding lands on the spare last entry
        for entry in range(offsets[row], offsets[row + 1]):
            source = indices[entry]
            end = neighbour_offsets[min(source + 1, item_count)]
            for link in range(np.uint64(neighbour_offsets[source]), np.uint64(end)):
                place = place_of[np.uint32(neighbours[link])]
                if place >= 0:
                    part = np.float32(0)
                    for term in range(len(poolings)):
                        part += weights[entry, poolings[term]] * factors[term] * strengths[link, channels[term]]
                    parts[2, row, place] += part
                    if part > parts[1, row, place]:
                        rank = 0 if part > parts[0, row, place] else 1
                        parts[1, row, place] = parts[0, row, place]
                        sources[1, row, place], links[1, row, place] = sources[0, row, place], links[0, row, place]
                        parts[rank, row, place], sources[rank, row, place], links[rank, row, place] = part, source, link
        for item in listed[row]:
            place_of[item] = -1
    return sources, links, parts


@compiled
def _add_features(
    offsets: Ints, indices: Ints, weights: Floats,
    neighbour_offsets: Ints, neighbours: Ints, strengths: Floats,
    poolings: Ints, channels: Ints, factors: Floats,
    candidates: Ints, features: Floats, first: int,
) -> None:  # fmt: skip
    item_count, width = len(neighbour_offsets) - 1, candidates.shape[1]
    place_of = np.full(item_count, -1, np.int32)
    hits = np.empty(width + 1, np.uint64)
    for row in range(len(offsets) - 1):
        for place in range(width):
            place_of[candidates[row, place]] = place
        for entry in range(offsets[row], offsets[row + 1]):
            item, found = indices[entry], 0
            if item == item_count:
                continue
            # Unsigned indices and no branch: this scan is most of the time that `auto` spends on a long history.
            for link in range(np.uint64(neighbour_offsets[item]), np.uint64(neighbour_offsets[item + 1])):
                hits[np.uint32(found)] = link
                found += place_of[np.uint32(neighbours[link])] >= 0
            for term in range(len(poolings)):
                weight = weights[entry, poolings[term]] * factors[term]
                if weight != 0:
                    channel, column = channels[term], np.uint32(first + term)
                    for link in hits[:found]:
                        candidate = np.uint32(place_of[np.uint32(neighbours[link])])
                        features[row, candidate, column] += weight * strengths[link, channel]
        for place in range(width):
            place_of[candidates[row, place]] = -1
