"""Weighted bags of items: the form in which models read a history."""

from typing import NamedTuple

import numpy as np

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Arrays, Bools, Floats, Ints, offsets_of, row_numbers, spans


class Bags(NamedTuple):
    """Bag `b` holds `members[offsets[b]:offsets[b + 1]]`. `weights` has a column for each pooling."""

    offsets: Ints
    members: Ints
    weights: Floats

    @classmethod
    def of(cls, rows: Ints, indices: Ints, weights: Floats, count: int) -> "Bags":
        """From entries that are sorted by row."""
        offsets = offsets_of(np.bincount(rows, minlength=count))
        return cls(offsets, indices.astype(np.int32), np.ascontiguousarray(weights, np.float32))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Bags":
        return cls(arrays["offsets"], arrays["members"], arrays["weights"])

    @property
    def rows(self) -> Ints:
        """The bag of each entry."""
        return row_numbers(np.diff(self.offsets))

    def take(self, rows: Ints) -> "Bags":
        starts, ends = self.offsets[rows], self.offsets[rows + 1]
        entries = spans(starts, ends)
        return Bags(offsets_of(ends - starts), self.members[entries], self.weights[entries])

    def where(self, is_kept: Bools) -> "Bags":
        return Bags.of(self.rows[is_kept], self.members[is_kept], self.weights[is_kept], len(self.offsets) - 1)

    def dense(self, columns: int) -> Floats:
        """The first column of weights, as a matrix."""
        matrix = np.zeros((len(self.offsets) - 1, columns), np.float32)
        matrix[self.rows, self.members] = self.weights[:, 0]
        return matrix

    def pooled(self, table: Floats) -> Floats:
        """For each bag and each pooling, the weighted sum of its rows of `table`, side by side."""
        bags, width = len(self.offsets) - 1, self.weights.shape[1] * table.shape[1]
        return _pool(*self, table).reshape(bags, width)

    def pool_gradient(self, gradient: Floats, table_shape: tuple[int, int]) -> Floats:
        """The transpose of `pooled`: from the gradient of its result to that of its table."""
        rows, width = table_shape
        return _pool_gradient(*self, gradient.reshape(len(gradient), self.weights.shape[1], width), rows)


# Unsigned indices, and no slices: each slice would cost two atomic reference counts, which is more than its arithmetic.
@compiled
def _pool(offsets: Ints, indices: Ints, weights: Floats, table: Floats) -> Floats:
    pooled = np.zeros((len(offsets) - 1, weights.shape[1], table.shape[1]), np.float32)
    for bag in range(len(offsets) - 1):
        for entry in range(np.uint64(offsets[bag]), np.uint64(offsets[bag + 1])):
            index = np.uint32(indices[entry])
            for column in range(weights.shape[1]):
                weight = weights[entry, column]
                if weight != 0:
                    for at in range(table.shape[1]):
                        pooled[bag, column, at] += weight * table[index, at]
    return pooled


@compiled
def _pool_gradient(offsets: Ints, indices: Ints, weights: Floats, gradient: Floats, table_rows: int) -> Floats:
    table = np.zeros((table_rows, gradient.shape[2]), np.float32)
    for bag in range(len(offsets) - 1):
        for entry in range(np.uint64(offsets[bag]), np.uint64(offsets[bag + 1])):
            index = np.uint32(indices[entry])
            for column in range(weights.shape[1]):
                weight = weights[entry, column]
                if weight != 0:
                    for at in range(gradient.shape[2]):
                        table[index, at] += weight * gradient[bag, column, at]
    return table
