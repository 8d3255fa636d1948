"""The hybrid paper's popularity: the same list for everyone."""

import numpy as np

from nextlesson.data.arrays import Arrays, Floats
from nextlesson.data.log import Log, Queries
from nextlesson.models.base import Run, Scorer, Settings


class Popular(Scorer[Settings]):
    reads_history = False

    @classmethod
    def learn(cls, log: Log, settings: Settings, run: Run) -> Arrays:
        return {"popularity": log.popularity}

    def score(self, queries: Queries) -> Floats:
        return np.tile(self.arrays["popularity"], (len(queries), 1))
