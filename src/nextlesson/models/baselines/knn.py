"""Nearest neighbours, among items or among learners, by the sequence paper's equations 1 and 2."""

from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array, vstack

from nextlesson.data.arrays import Arrays, Floats
from nextlesson.data.log import Log, Queries
from nextlesson.models.base import Run, Scorer, Settings, Tuned
from nextlesson.models.features.matrices import SparseMatrix, as_matrix, interest_bags, matrix_arrays, stored_matrix

MAX_CELLS = 4_000_000  # of similarities at once


class KnnSettings(Settings):
    by: Annotated[Literal["item", "learner"], Tuned(("item", "learner"))] = "item"
    similarity: Annotated[Literal["cosine", "pearson"], Tuned(("cosine", "pearson"))] = "cosine"
    neighbours: Annotated[int, Tuned((10, 20, 50, 100, 200))] = Field(default=50, ge=1)


class Knn(Scorer[KnnSettings]):
    """Keeps each item's neighbours, or else the whole utility matrix to search for a learner's."""

    settings_type = KnnSettings

    @classmethod
    def learn(cls, log: Log, settings: KnnSettings, run: Run) -> Arrays:
        run.progress("Finding neighbours", 0)
        matrix = as_matrix(interest_bags(log.histories), log.item_count)
        if settings.by == "learner":
            return matrix_arrays(matrix)
        items = matrix.T.tocsr()
        return matrix_arrays(_nearest(items, items, settings.neighbours + 1, settings))  # each finds itself too

    def score(self, queries: Queries) -> Floats:
        rows = as_matrix(interest_bags(queries.histories), self._matrix.shape[1])
        if self.settings.by == "learner":
            rows = _nearest(rows, self._matrix, self.settings.neighbours, self.settings)
        scores = (rows @ self._matrix).toarray()
        return np.where(scores > 0, scores, np.float32(np.nan))

    def similarity(self, item: int) -> Floats:
        if self.settings.by == "item":
            found = self._matrix[[item]].toarray()[0]
        else:
            items = self._matrix.T.tocsr()
            found = similarities(items[[item]], items, self.settings.similarity)[0]
        return np.where(found > 0, found, np.nan)

    @cached_property
    def _matrix(self) -> SparseMatrix:
        return stored_matrix(self.arrays)


def similarities(rows: SparseMatrix, others: SparseMatrix, kind: str) -> Floats:
    """Pearson's correlation is the cosine of centred rows; it is worked out without centring, to stay sparse."""
    products = (others @ rows.T).T.toarray()
    squares: list[Floats] = [matrix.multiply(matrix).sum(axis=1) for matrix in (rows, others)]
    if kind == "pearson":
        sums = [matrix.sum(axis=1) / np.float32(rows.shape[1] ** 0.5) for matrix in (rows, others)]
        products -= np.outer(*sums)
        squares = [square - total**2 for square, total in zip(squares, sums, strict=True)]
    own, other = (np.where(square > 1e-6, square, np.inf) ** -0.5 for square in squares)
    found: Floats = products * own[:, None] * other
    return found


def _nearest(rows: SparseMatrix, others: SparseMatrix, count: int, settings: KnnSettings) -> SparseMatrix:
    """Each row's similarity to its nearest others."""
    step, count = max(1, MAX_CELLS // others.shape[0]), min(count, others.shape[0])
    blocks = []
    for start in range(0, max(1, rows.shape[0]), step):
        block = similarities(rows[start : start + step], others, settings.similarity)
        nearest = np.argpartition(-block, count - 1, axis=1)[:, :count]
        kept = np.take_along_axis(block, nearest, axis=1).clip(min=0)
        blocks.append(csr_array((kept.ravel(), nearest.ravel(), np.arange(len(block) + 1) * count), block.shape))
    similar: SparseMatrix = vstack(blocks, format="csr").astype(np.float32)
    return similar
