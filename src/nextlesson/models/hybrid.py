"""The hybrid paper's system: a cascade from popularity to SVD for new learners, SVD alone for standard ones."""

from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from nextlesson.data.arrays import Arrays, Bools, Floats, Ints
from nextlesson.data.log import Log, Queries
from nextlesson.models.base import Attribution, Candidates, Run, Scorer, Tuned
from nextlesson.models.baselines.svd import Svd, SvdSettings
from nextlesson.models.features.bags import Bags
from nextlesson.models.features.matrices import blend, interest_bags
from nextlesson.models.neural.neural_mf import NeuralMf, NeuralMfSettings

SEED_INTEREST = np.log(2)  # a seed counts in the profile as one view would


class HybridSettings(SvdSettings):
    # A learner is new until they have taken `standard_from` items. Their list opens with `seeds` popular items.
    standard_from: Annotated[int, Tuned((1, 3, 5, 10))] = Field(default=5, ge=0)
    seeds: Annotated[int, Tuned((1, 2, 3, 5, 8))] = Field(default=5, ge=1)
    collaborative: Literal["svd", "neural-mf"] = "svd"
    popularity_weight: Annotated[float | None, Tuned((None, 0.05, 0.2, 0.5))] = Field(default=None, ge=0, le=1)


class Hybrid(Scorer[HybridSettings]):
    settings_type = HybridSettings

    @classmethod
    def learn(cls, log: Log, settings: HybridSettings, run: Run) -> Arrays:
        is_svd = settings.collaborative == "svd"
        arrays = Svd.learn(log, settings, run) if is_svd else NeuralMf.learn(log, NeuralMfSettings(), run)
        return {"popularity": log.popularity, **arrays}

    @cached_property
    def _collaborative(self) -> Svd | NeuralMf:
        if self.settings.collaborative == "svd":
            return Svd(self.settings, self.arrays, self.schema)
        return NeuralMf(NeuralMfSettings(), self.arrays, self.schema)

    @cached_property
    def _by_popularity(self) -> Ints:
        return np.argsort(-self.arrays["popularity"], kind="stable")

    def score(self, queries: Queries) -> Floats:
        return self.retrieve(queries).scores

    def retrieve(self, queries: Queries) -> Candidates:
        own = interest_bags(queries.histories)
        if (weight := self.settings.popularity_weight) is not None:
            return Candidates(blend(self.arrays["popularity"][None], self._collaborative.score_profiles(own), weight))
        lengths, own_rows = np.diff(own.offsets), own.rows
        seed_rows, seeds, places = self._seeds(own_rows, own.members, lengths < self.settings.standard_from)

        rows = np.concatenate([own_rows, seed_rows])
        order = np.argsort(rows, kind="stable")
        items = np.concatenate([own.members, seeds])
        interest = np.concatenate([own.weights, np.full((len(seeds), 1), SEED_INTEREST)])
        scores = self._collaborative.score_profiles(Bags.of(rows[order], items[order], interest[order], len(queries)))

        best = np.fmax.reduce(scores, axis=1, initial=0)
        scores[seed_rows, seeds] = best[seed_rows] + 1 / places
        is_popular = np.repeat((lengths == 0)[:, None], scores.shape[1], axis=1)
        is_popular[seed_rows, seeds] = True
        return Candidates(scores, is_popular=is_popular)

    def _seeds(self, rows: Ints, items: Ints, is_new: Bools) -> tuple[Ints, Ints, Ints]:
        """Row, item and place in the list of each new learner's most popular untaken items."""
        most_popular = self._by_popularity[: self.settings.seeds + self.settings.standard_from]
        is_open = np.tile(is_new[:, None], len(most_popular))
        entries, columns = np.nonzero(items[:, None] == most_popular)
        is_open[rows[entries], columns] = False
        places = is_open.cumsum(axis=1)
        rows, columns = np.nonzero(is_open & (places <= self.settings.seeds))
        return rows, most_popular[columns], places[rows, columns]

    def attribution(self, queries: Queries, items: Ints) -> Attribution:
        """A new learner's profile is mostly seeds, so none of their own items is singled out."""
        is_standard = np.diff(interest_bags(queries.histories).offsets) >= self.settings.standard_from
        return self._collaborative.attribution(queries, np.where(is_standard[:, None], items, -1))

    def uses_history(self, queries: Queries) -> Bools:
        return super().uses_history(queries) & (self.settings.popularity_weight != 1)

    @property
    def item_vectors(self) -> Floats:
        return self._collaborative.item_vectors
