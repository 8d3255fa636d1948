"""Content-based filtering: items whose text is like that of the learner's history."""

import logging
from functools import cached_property

import numpy as np

from nextlesson.data.arrays import Arrays, Floats
from nextlesson.data.log import Log, Queries
from nextlesson.models.base import Run, Scorer, Settings
from nextlesson.models.features.matrices import SparseMatrix, as_matrix, interest_bags, matrix_arrays, stored_matrix
from nextlesson.models.features.text import item_terms

logger = logging.getLogger(__name__)


class Tfidf(Scorer[Settings]):
    reads_text = True

    @classmethod
    def learn(cls, log: Log, settings: Settings, run: Run) -> Arrays:
        terms, term_count = item_terms(log.catalogue)
        if not term_count:
            logger.warning("No two items share a word or tag, so TF-IDF has nothing to go on. Give an items table.")
        return matrix_arrays(as_matrix(terms, max(1, term_count)))

    def score(self, queries: Queries) -> Floats:
        return self._cosines(as_matrix(interest_bags(queries.histories), self._terms.shape[0]) @ self._terms)

    def similarity(self, item: int) -> Floats:
        cosines: Floats = self._cosines(self._terms[[item]])[0]
        return cosines

    def _cosines(self, profiles: SparseMatrix) -> Floats:
        norms = np.sqrt(profiles.multiply(profiles).sum(axis=1)).clip(min=1e-9)
        cosines = (profiles @ self._items_by_term).toarray() / norms[:, None]
        return np.where(cosines > 0, cosines, np.float32(np.nan))

    @cached_property
    def _terms(self) -> SparseMatrix:
        return stored_matrix(self.arrays)

    @cached_property
    def _items_by_term(self) -> SparseMatrix:
        return self._terms.T.tocsr()
