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
    factors: Annotated[int, Tuned((4, 8, 16, 32, 64, 128, 256))] = Field(default=32, ge=1, le=1024)


class Svd(Scorer[SvdSettings]):
    settings_type = SvdSettings

    @classmethod
    def learn(cls, log: Log, settings: SvdSettings, run: Run) -> Arrays:
        run.progress("Factorising", 0)
        matrix = as_matrix(interest_bags(log.histories), log.item_count)
        # Factors beyond what the log can support only memorise it.
        supported = max(2, min(len(log.histories) // LEARNERS_PER_FACTOR, int((log.popularity > 0).sum()) // 8))
        return {"factors": right_factors(matrix, min(settings.factors, supported), run.random())}

    def score(self, queries: Queries) -> Floats:
        return self.score_profiles(interest_bags(queries.histories))

    def score_profiles(self, profiles: Bags) -> Floats:
        """A row of U S V' is that row of the matrix times V V', so an unseen history folds in with no refit."""
        factors = self.arrays["factors"]
        tastes = profiles.pooled(factors)
        scores: Floats = tastes @ factors.T
        scores[~tastes.any(axis=1)] = np.nan
        return scores

    @property
    def item_vectors(self) -> Floats:
        return self.arrays["factors"]
