"""The hybrid paper's truncated SVD of the utility matrix."""

from typing import Annotated

import numpy as np
from pydantic import Field

from nextlesson.data.arrays import Arrays, Floats
from nextlesson.data.log import Log, Queries
from nextlesson.models.bags import Bags
from nextlesson.models.contract import Run, Scorer, Settings, Tuned
from nextlesson.models.matrices import as_matrix, interest_bags, right_factors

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
        inward, outward = factors * by_item[:, None] * emphasis, factors / by_item[:, None]
        return {"inward": inward.astype(np.float32), "factors": outward.astype(np.float32)}

    def score(self, queries: Queries) -> Floats:
        return self.score_profiles(interest_bags(queries.histories))

    def score_profiles(self, profiles: Bags) -> Floats:
        """A row of U S V' is that row of the matrix times V V', so an unseen history folds in with no refit."""
        tastes = profiles.pooled(self.arrays["inward"])
        scores: Floats = tastes @ self.arrays["factors"].T
        scores[~tastes.any(axis=1)] = np.nan
        return scores

    @property
    def item_vectors(self) -> Floats:
        return self.arrays["factors"]
