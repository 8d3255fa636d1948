"""Learners' attributes as a term that is added to a network's logits.

A hidden layer that reads attributes spreads what a few people did to everyone who shares a value with them. So each
value has a term of its own for each item. It is never negative, and it is zero unless the pair is one of
`common_pairs`. Any other item can only lose probability by that value, whatever the weights are.
"""

from functools import cached_property

import numpy as np

from nextlesson.data.arrays import NONE, Arrays, Floats, Ints, normal, row_numbers, spans
from nextlesson.data.attributes import AttributeSchema, AttributeValues
from nextlesson.models.features.groups import group_count, groups_of
from nextlesson.models.neural.backend import NUMPY, Backend, Tensor, Weights, new_layer

PAIRS = "common_pairs"
SCALE, OFFSET = 4.0, 0.5  # without the scale, a small log has too few steps for its lifts to grow
_ITEM_BITS = 0xFFFFFFFF
_PAIRS_AT_ONCE = 65_536


def new_lift_weights(schema: AttributeSchema, width: int, random: np.random.Generator) -> Arrays:
    """`width` is that of the output layer's input."""
    if not (count := group_count(schema)):
        return {}
    return {"groups": normal(random, (count, width), 0.02), **new_layer(random, "lift_gate", width, 1, gain=0.1)}


def lifts(
    backend: Backend, weights: Weights, pairs: Ints, groups: Ints, embedding: Tensor, vectors: Tensor,
    columns: Ints | None = None,
) -> Tensor:  # fmt: skip
    """By query and row of the items' `vectors`. For a sampled softmax, `columns` gives each item's row, or -1."""
    rows, slots = np.nonzero(groups != NONE)
    present, which = np.unique(groups[rows, slots], return_inverse=True)
    is_member = np.zeros((len(groups), len(present)), np.float32)
    is_member[rows, which] = 1
    starts, ends = pairs.searchsorted(present << 32), pairs.searchsorted((present + 1) << 32)
    items = pairs[spans(starts, ends)] & _ITEM_BITS
    is_common = np.zeros((len(present), len(vectors) + 1), np.float32)  # the last column takes the unsampled items
    is_common[row_numbers(ends - starts), items if columns is None else columns[items]] = 1
    by_group = _lift(backend, backend.rows(weights["groups"], present) @ vectors.T)
    return (backend.tensor(is_member) * _gate(backend, weights, embedding)) @ (
        by_group * backend.tensor(is_common[:, :-1])
    )


class SparseLifts:
    """`lifts` of a trained network, for a few items per query out of a large catalogue."""

    def __init__(self, arrays: Arrays, schema: AttributeSchema, vectors: Floats) -> None:
        self._arrays, self._schema, self._vectors = arrays, schema, vectors

    def among(self, values: AttributeValues, embedding: Floats, items: Ints) -> Floats:
        pairs, found = self._arrays[PAIRS], np.zeros(items.shape, np.float32)
        for slot in groups_of(values, self._schema).T if len(pairs) else ():
            rows = np.flatnonzero(slot != NONE)
            keys = slot[rows, None] << 32 | items[rows]
            at = pairs.searchsorted(keys).clip(max=len(pairs) - 1)
            found[rows] += self._by_pair[at] * (pairs[at] == keys)
        found *= _gate(NUMPY, self._arrays, embedding)
        return found

    @cached_property
    def _by_pair(self) -> Floats:
        pairs, groups = self._arrays[PAIRS], self._arrays["groups"]
        parts = np.array_split(pairs, 1 + len(pairs) // _PAIRS_AT_ONCE)
        products = [(groups[part >> 32] * self._vectors[part & _ITEM_BITS]).sum(axis=1) for part in parts]
        by_pair: Floats = _lift(NUMPY, np.concatenate(products))
        return by_pair


def _lift(backend: Backend, products: Tensor) -> Tensor:
    return backend.softplus(SCALE * products - OFFSET)


def _gate(backend: Backend, weights: Weights, embedding: Tensor) -> Tensor:
    """How much attributes count for each query. A history can say all that they would."""
    return 2 * backend.activate(backend.linear(embedding, weights, "lift_gate"), "sigmoid")
