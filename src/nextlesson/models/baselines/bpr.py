"""Bayesian personalised ranking: factors under which taken items score above untaken ones."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from nextlesson.compiled import compiled
from nextlesson.data.arrays import Arrays, Floats, Ints, normal
from nextlesson.data.histories import Histories
from nextlesson.data.log import Log, Queries
from nextlesson.models.base import Run, Scorer, Settings, Tuned
from nextlesson.models.features.bags import Bags
from nextlesson.models.features.matrices import interest_bags


class BprSettings(Settings):
    factors: Annotated[int, Tuned((16, 32, 64, 128))] = Field(default=64, ge=1, le=1024)
    epochs: Annotated[int, Tuned((20, 60, 150))] = Field(default=60, ge=1)
    learning_rate: Annotated[float, Tuned((0.02, 0.05, 0.1))] = Field(default=0.05, gt=0)
    penalty: Annotated[float, Tuned((0.002, 0.005, 0.01, 0.03))] = Field(default=0.01, ge=0)


class Bpr(Scorer[BprSettings]):
    settings_type = BprSettings

    @classmethod
    def learn(cls, log: Log, settings: BprSettings, run: Run) -> Arrays:
        random, taken = run.random(), _profiles(log.histories)
        rows, is_known = taken.rows, np.bincount(taken.members, minlength=log.item_count) > 0
        learners = normal(random, (len(log.histories), settings.factors), 0.01)
        factors, bias = normal(random, (log.item_count, settings.factors), 0.1), np.zeros(log.item_count, np.float32)
        for epoch in range(settings.epochs):
            order, negatives = random.permutation(len(rows)), random.integers(log.item_count, size=len(rows))
            triples = np.column_stack([rows[order], taken.members[order], negatives])
            _epoch(triples, taken, learners, factors, bias, settings.learning_rate, settings.penalty)
            run.progress("Ranking pairs", (epoch + 1) / settings.epochs)
        factors *= is_known[:, None]

        # Learners' own factors are not kept: a linear map from the history stands in, for unseen learners too.
        pooled = taken.pooled(factors).astype(np.float64)
        fold_in = np.linalg.solve(pooled.T @ pooled + np.eye(settings.factors), pooled.T @ learners)
        return {"factors": factors, "bias": bias, "fold_in": fold_in.astype(np.float32)}

    def score(self, queries: Queries) -> Floats:
        factors = self.arrays["factors"]
        embeddings = _profiles(queries.histories).pooled(factors) @ self.arrays["fold_in"]
        scores: Floats = embeddings @ factors.T + self.arrays["bias"]
        scores[~embeddings.any(axis=1)] = np.nan
        return scores

    @property
    def item_vectors(self) -> Floats:
        return self.arrays["factors"]


def _profiles(histories: Histories) -> Bags:
    taken = interest_bags(histories)
    return taken._replace(weights=(np.diff(taken.offsets)[taken.rows, None] ** -0.75).astype(np.float32))


@compiled
def _epoch(
    triples: Ints, taken: Bags, learners: Floats, factors: Floats, bias: Floats, rate: float, penalty: float
) -> None:
    for at in range(len(triples)):
        row, positive, negative = triples[at, 0], triples[at, 1], triples[at, 2]
        own = taken.members[taken.offsets[row] : taken.offsets[row + 1]]
        if own[min(np.searchsorted(own, negative), len(own) - 1)] == negative:
            continue
        learner, positive_row, negative_row = learners[row], factors[positive], factors[negative]
        margin = bias[positive] - bias[negative]
        for factor in range(len(learner)):
            margin += learner[factor] * (positive_row[factor] - negative_row[factor])
        step, keep = np.float32(rate / (1 + math.exp(margin))), np.float32(1 - rate * penalty)
        bias[positive], bias[negative] = keep * bias[positive] + step, keep * bias[negative] - step
        for factor in range(len(learner)):
            before = learner[factor]
            learner[factor] = keep * before + step * (positive_row[factor] - negative_row[factor])
            positive_row[factor] = keep * positive_row[factor] + step * before
            negative_row[factor] = keep * negative_row[factor] - step * before
