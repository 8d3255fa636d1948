"""Histories as a matrix of learners by items, and its factors."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from nextlesson.data.arrays import Arrays, Floats
from nextlesson.data.histories import Histories
from nextlesson.models.features.bags import Bags

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SparseMatrix: TypeAlias = "csr_array[np.float32]"
_LARGEST_DENSE_SIDE = 200


def interest_bags(histories: Histories) -> Bags:
    """Rows of the hybrid paper's utility matrix."""
    rows, items, interest = histories.interest()
    return Bags.of(rows, items, interest[:, None], len(histories))


def as_matrix(bags: Bags, columns: int) -> SparseMatrix:
    from scipy.sparse import csr_array  # slow to import, and only training needs it

    return csr_array((bags.weights[:, 0], bags.members, bags.offsets), (len(bags.offsets) - 1, columns), np.float32)


def right_factors(matrix: SparseMatrix, rank: int, random: np.random.Generator) -> Floats:
    """V of the truncated SVD, a row per column of the matrix.

    The rank is at most half of what the matrix allows: at full rank it gives back its input and predicts nothing.
    """
    from scipy.sparse.linalg import svds

    precise = matrix.astype(np.float64)
    used_rows = np.flatnonzero(abs(precise).sum(axis=1))
    used_columns = np.flatnonzero(abs(precise).sum(axis=0))
    side = min(len(used_rows), len(used_columns))
    rank = max(1, min(rank, side // 2))
    factors = np.zeros((matrix.shape[1], rank), np.float32)
    used = precise[used_rows][:, used_columns]
    if side > _LARGEST_DENSE_SIDE:
        _, values, vectors = svds(used, rank, v0=random.standard_normal(side))
    elif side:
        _, values, vectors = np.linalg.svd(used.toarray(), full_matrices=False)
    else:
        return factors
    factors[used_columns] = vectors[:rank].T * (values[:rank] > 1e-8)
    return factors


def blend(first: Floats, second: Floats, first_weight: float) -> Floats:
    """A weighted sum, after scaling each row's best score to 1. NaN only where both are NaN."""

    def scaled(scores: Floats) -> Floats:
        return np.nan_to_num(scores / np.fmax.reduce(scores, axis=1, initial=1e-9, keepdims=True))

    blended = first_weight * scaled(first) + (1 - first_weight) * scaled(second)
    return np.where(np.isnan(first) & np.isnan(second), np.float32(np.nan), blended)


def matrix_arrays(matrix: SparseMatrix) -> Arrays:
    """For a model file; `stored_matrix` is the inverse."""
    bags = Bags(matrix.indptr, matrix.indices, matrix.data[:, None])
    return {**bags._asdict(), "columns": np.array([matrix.shape[1]])}


def stored_matrix(arrays: Arrays) -> SparseMatrix:
    return as_matrix(Bags.from_arrays(arrays), arrays["columns"].item())
