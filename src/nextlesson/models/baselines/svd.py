"""The hybrid paper's truncated SVD of the utility matrix."""

from typing import Annotated

import numpy as np
from pydantic import Field

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Arrays, Floats, Ints
from nextlesson.data.log import Log, Queries
from nextlesson.models.base import Attribution, Cause, Run, Scorer, Settings, Tuned
from nextlesson.models.features.bags import Bags
from nextlesson.models.features.matrices import as_matrix, interest_bags, right_factors

LEARNERS_PER_FACTOR = 20


class SvdSettings(Settings):
    factors: Annotated[int, Tuned((4, 8, 16, 32, 64, 128, 256))] = Field(default=64, ge=1, le=1024)
    damping: Annotated[float, Tuned((0.0, 0.5, 1.0))] = Field(default=1.0, ge=0, le=2)  # 0 is the plain SVD


class Svd(Scorer[SvdSettings]):
    settings_type = SvdSettings

    @classmethod
    def learn(cls, log: Log, settings: SvdSettings, run: Run) -> Arrays:
        run.progress("Factorising", 0)
        rows = interest_bags(log.histories)
        matrix = as_matrix(rows, log.item_count)
        # Factors beyond what the log can support only memorise it.
        supported = max(2, min(len(log.histories) // LEARNERS_PER_FACTOR, int((log.popularity > 0).sum()) // 8))
        # Without damping, a few very busy learners and very popular items take up most of the factors.
        squares = matrix.multiply(matrix)
        by_learner = (squares.sum(axis=1) + 1e-9) ** (-settings.damping / 4)
        by_item = (np.sqrt(squares.sum(axis=0)) + 1) ** (-settings.damping / 2)
        damped = matrix.copy()
        damped.data = matrix.data * by_learner[rows.rows] * by_item[rows.members]
        factors = right_factors(damped, min(settings.factors, supported), run.random())
        values = np.linalg.norm(damped @ factors, axis=0)
        emphasis = (values / max(values.max(), 1e-9)) ** settings.damping
        projection, item_factors = factors * by_item[:, None] * emphasis, factors / by_item[:, None]
        return {"inward": projection.astype(np.float32), "factors": item_factors.astype(np.float32)}

    def score(self, queries: Queries) -> Floats:
        return self.score_profiles(interest_bags(queries.histories))

    def score_profiles(self, profiles: Bags) -> Floats:
        """A row of U S V' is that row of the matrix times V V', so an unseen history folds in with no refit."""
        embeddings = profiles.pooled(self.arrays["inward"])  # the stored name of `projection`
        scores: Floats = embeddings @ self.arrays["factors"].T
        scores[~embeddings.any(axis=1)] = np.nan
        return scores

    def attribution(self, queries: Queries, items: Ints) -> Attribution:
        """A score is a sum over the history, so each taken item's contribution is exact."""
        own = interest_bags(queries.histories)
        sources = _top_contributors(*own, self.arrays["inward"], self.arrays["factors"], items)
        return Attribution.unknown(items.shape).fill(sources >= 0, Cause.SIMILAR, sources)

    @property
    def item_vectors(self) -> Floats:
        return self.arrays["factors"]


@compiled
def _top_contributors(
    offsets: Ints, indices: Ints, weights: Floats, projection: Floats, factors: Floats, listed: Ints
) -> Ints:
    sources = np.full(listed.shape, -1, np.int32)
    for row in range(len(listed)):
        for place, item in enumerate(listed[row]):
            largest = np.float32(0)
            for entry in range(offsets[row], offsets[row + 1] if item >= 0 else 0):
                part = np.float32(0)
                for factor in range(factors.shape[1]):
                    part += weights[entry, 0] * projection[indices[entry], factor] * factors[item, factor]
                if part > largest:
                    sources[row, place], largest = indices[entry], part
    return sources
